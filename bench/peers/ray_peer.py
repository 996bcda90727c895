"""The workloads of workloads.md on Ray. Usage: python ray_peer.py WORKLOAD [--size N]"""

from __future__ import annotations

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

# Ray reads these when it is imported.
os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # stay on 127.0.0.1, on Linux too
    RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO="0",  # silences a warning
    # Diagnostics that cost time and that no workload reads.
    RAY_enable_metrics_collection="0",
    RAY_enable_timeline="0",
    RAY_event_stats="0",
    RAY_task_events_report_interval_ms="0",
)

import ray  # noqa: E402

import harness  # noqa: E402
from harness import LEAVES, SLOTS, Result  # noqa: E402

task = ray.remote(enable_task_events=False)
inc, add, spin = task(harness.inc), task(harness.add), task(harness.spin)


@contextlib.contextmanager
def cluster(_workload: str) -> Iterator[None]:
    ray.init(
        address="local",
        num_cpus=SLOTS,
        num_gpus=0,
        include_dashboard=False,
        log_to_driver=False,
        logging_level=logging.ERROR,
        _node_ip_address="127.0.0.1",
    )
    try:
        yield
    finally:
        ray.shutdown()


def first_result(_: None) -> int:
    return ray.get(inc.remote(1))


def warm_up(_: None) -> None:
    ray.get([spin.remote(i, 0.5) for i in range(SLOTS)])  # waits for both workers
    ray.get([inc.remote(i) for i in range(harness.WARM_UP_TASKS)])


def latency(_: None, n: int) -> Result:
    return harness.latency(n, lambda i: ray.get(inc.remote(i)))


def map_(_: None, n: int) -> Result:
    refs: list[Any] = []  # The references outlive the timed part, so releasing them is not timed.

    def run() -> list[int]:
        refs.extend(inc.remote(i) for i in range(n))
        return ray.get(refs)

    return harness.throughput(n, run, list(range(1, n + 1)))


def chain(_: None, n: int) -> Result:
    def run() -> int:
        ref = inc.remote(0)
        for _ in range(n - 1):
            ref = inc.remote(ref)
        return ray.get(ref)

    return harness.throughput(n, run, n)


def reduce(_: None, n: int) -> Result:
    def run() -> int:
        level = [inc.remote(i) for i in range(n)]
        while len(level) > 1:
            even = len(level) // 2 * 2
            level = [add.remote(x, y) for x, y in zip(level[0::2], level[1::2])] + level[even:]
        return ray.get(level[0])

    return harness.throughput(2 * n - 1, run, n * (n + 1) // 2)


@task
def node(item: int, lo: int, hi: int) -> int:
    if hi - lo == 1:
        return item * LEAVES + lo
    mid = (lo + hi) // 2
    return sum(ray.get([node.remote(item, lo, mid), node.remote(item, mid, hi)]))


@task
def wrapper(item: int) -> int:
    return ray.get(node.remote(item, 0, LEAVES))


def nested(_: None, n: int) -> Result:
    return harness.nested(n, lambda: sum(ray.get([wrapper.remote(i) for i in range(n)])))


@ray.remote(enable_task_events=False)
class Counter:
    def __init__(self) -> None:
        self.total = 0
        harness.reduce_gc()

    def add(self, amount: int) -> int:
        self.total += amount
        return self.total


def actor_latency(_: None, n: int) -> Result:
    counter = Counter.remote()  # type: ignore[attr-defined]
    return harness.actor_latency(n, lambda amount: ray.get(counter.add.remote(amount)))


def actor_pipeline(_: None, n: int) -> Result:
    counter = Counter.remote()  # type: ignore[attr-defined]
    refs: list[Any] = []  # The references outlive the timed part, so releasing them is not timed.

    def call_all(count: int, amount: int) -> list[int]:
        refs[:] = [counter.add.remote(amount) for _ in range(count)]
        return ray.get(refs)

    return harness.actor_pipeline(n, call_all)


@ray.remote(num_cpus=1, enable_task_events=False)
class Endpoint:
    """An actor, because a plain task cannot be pinned to one worker process."""

    def produce(self, first: int) -> Any:
        return harness.produce(first)

    def consume(self, array: Any) -> tuple[float, float, float]:
        return harness.consume(array)


def transfer(_: None, n: int) -> Result:
    a, b = Endpoint.remote(), Endpoint.remote()  # type: ignore[attr-defined]
    return harness.transfer(n, lambda i: ray.get(b.consume.remote(a.produce.remote(i))))


def metg(_: None, n: int) -> Result:
    return harness.metg(n, lambda seconds: ray.get([spin.remote(i, seconds) for i in range(n)]))


def main() -> int:
    workloads = {
        "latency": latency,
        "map": map_,
        "chain": chain,
        "reduce": reduce,
        "nested": nested,
        "actor_latency": actor_latency,
        "actor_pipeline": actor_pipeline,
        "transfer": transfer,
        "metg": metg,
    }
    return harness.main("ray", ray.__version__, cluster, first_result, warm_up, workloads)


if __name__ == "__main__":
    sys.exit(main())
