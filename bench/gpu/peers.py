"""The peers' side of the GPU array workloads, which docs/performance.md describes. arrays.cpp has weft's side.

Usage: peers.py cupy|jax|dask|limit N SIDE WORKLOAD...

It prints one line for each workload: the peer, the workload, its median time in seconds, and its answer. A workload
that fails is reported on standard error, and the rest still run.
"""

from __future__ import annotations

import functools
import statistics
import sys
import time
import traceback
from pathlib import Path
from typing import Any, Callable

Work = Callable[[], Any]
CHUNKS = 200  # The workload arcs has 10 x 10 x 2 chunks.


def smooth(x: Any) -> Any:
    around = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]
    return abs(around * 0.25 - x[1:-1, 1:-1]).mean()


def on_stored(xp: Any, name: str, stored: Callable[[int, str], Any], prepare: Callable[[Any], Any]) -> Work:
    """A workload on arrays that `stored(seed, dtype)` has put on the GPU."""
    x, y, f = (3, "float64"), (4, "float64"), (5, "float32")
    workloads: dict[str, tuple[Callable[..., Any], list[tuple[int, str]]]] = {
        "dot": (lambda x, y: (x * y).mean(), [x, y]),
        "sum32": (lambda f: f.mean(), [f]),
        "columns": (lambda x: x.var(axis=0), [x]),
        "transposed": (lambda x: (x * x.T).mean(), [x]),
        "smooth": (smooth, [x]),
        "softplus32": (lambda f: (xp.log1p(xp.exp(f * 4.0 - 2.0)) * xp.tanh(f)).mean(), [f]),
    }
    function, wanted = workloads[name]
    ready, inputs = prepare(function), [stored(*each) for each in wanted]

    def work() -> Any:
        result = ready(*inputs)
        return result[0] if result.ndim else result

    return work


def chunk_shape(n: int) -> tuple[int, int, int]:
    return (n // 10, n // 10, 5)


def chunk_by_chunk(n: int, row_sums: Callable[[int], Any]) -> Work:
    """The chunks of arcs one after another, without a scheduler."""
    return lambda: sum(row_sums(i) for i in range(CHUNKS))[0] / (100 * n)


def with_cupy(name: str, n: int, side: int) -> Work:
    import cupy as cp

    if name != "arcs":
        return on_stored(cp, name, lambda seed, dtype: cp.random.default_rng(seed).random((side, side), dtype=dtype),
                         lambda function: function)
    draw = functools.partial(cp.random.default_rng(1).random, chunk_shape(n))
    return chunk_by_chunk(n, lambda _: (cp.arcsin(draw()) + cp.arccos(draw())).sum(axis=(1, 2)))


def with_jax(name: str, n: int, side: int) -> Work:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def draw(seed: int, dtype: str, shape: tuple[int, ...]) -> Any:
        return jax.random.uniform(jax.random.key(seed), shape, dtype)

    def row_sums(i: int) -> Any:
        x, y = (draw(seed, "float64", chunk_shape(n)) for seed in (2 * i, 2 * i + 1))
        return (jnp.arcsin(x) + jnp.arccos(y)).sum(axis=(1, 2))

    if name == "arcs":
        return chunk_by_chunk(n, jax.jit(row_sums))
    return on_stored(jnp, name, jax.jit(functools.partial(draw, shape=(side, side)), static_argnums=1), jax.jit)


@functools.lru_cache(maxsize=None)
def dask_client() -> Any:
    import dask
    from distributed import Client

    dask.config.set({"array.backend": "cupy"})
    return Client(processes=False, n_workers=1, threads_per_worker=1, protocol="tcp", host="127.0.0.1",
                  dashboard_address=None, memory_limit=0)


def with_dask(name: str, n: int, side: int) -> Work:
    import dask.array as da

    client = dask_client()
    x, y = (da.random.default_rng(seed).random((n, n, 10), chunks=chunk_shape(n)) for seed in (1, 2))
    return lambda: client.compute((da.arcsin(x) + da.arccos(y)).sum(axis=(1, 2))).result()[0] / (10 * n)


def at_the_limit(name: str, n: int, side: int) -> Work:
    """A kernel written by hand for arcs, and cuBLAS for dot."""
    import cupy as cp
    from cupy import cublas

    if name == "dot":
        x, y = (cp.random.default_rng(seed).random(side * side) for seed in (3, 4))
        return lambda: float(cublas.dot(x, y)) / x.size
    kernel = cp.RawKernel((Path(__file__).parent / "arcs_by_hand.cu").read_text(), "arcs")
    rows, columns, depth = chunk_shape(n)

    def row_sums(i: int) -> Any:
        sums = cp.zeros(rows)
        kernel((rows,), (256,), (sums, cp.uint64(i * rows * columns * depth), cp.uint32(columns * depth)))
        return sums

    return chunk_by_chunk(n, row_sums)


def measure(peer: str, name: str, n: int, side: int) -> None:
    work = {"cupy": with_cupy, "jax": with_jax, "dask": with_dask, "limit": at_the_limit}[peer](name, n, side)
    float(work())  # The first run compiles the kernels, and is not timed.
    times = []
    for _ in range(1 if name == "arcs" and n > 30_000 else 5):
        start = time.perf_counter()
        answer = float(work())
        times.append(time.perf_counter() - start)
    print(f"{peer} {name} {statistics.median(times):.6f} {answer:.6f}", flush=True)


def main() -> int:
    status = 0
    for name in sys.argv[4:]:
        try:
            measure(sys.argv[1], name, int(sys.argv[2]), int(sys.argv[3]))
        except ImportError:
            raise
        except Exception:
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
