"""Runs the benchmarks and prints a table of weft's figures against its targets, and on request those of its peers.

The targets are for a scheduler and two one-slot workers on two cores. The exit status is 1 if a run of weft fails or
gives a wrong answer. A missed target is only shown, since the figures depend on the machine and its load.
"""

from __future__ import annotations

import argparse
import functools
import json
import operator
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Report = dict[str, Any]

PEERS = ("dask", "ray")
PEER_RUNNER = Path(__file__).resolve().parent / "peers" / "run"
TIME_LIMIT_S = 900
RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


@dataclass(frozen=True)
class Figure:
    """One row of the table. `read` raises KeyError or TypeError on a report that lacks the figure."""

    name: str
    read: Callable[[Report], float]
    target: tuple[str, float] | None = None
    compared_with: tuple[str, str] | None = None  # A peer and a workload, whose report appears under the peer's name.
    needs_peers: bool = False  # `read` uses the reports of the case's own peers, which appear under "peers".


@dataclass(frozen=True)
class Case:
    workload: str
    size: int
    figures: list[Figure]
    peer_size: int | None = None  # The peers would need hours for weft's sizes. None: they do not run it.
    baseline_size: int | None = None  # An earlier case of this workload, whose report appears under "baseline".
    peers: tuple[str, ...] = PEERS  # The peers that implement the workload.
    program: str = "weft_bench"
    runs: int = 1  # The run with the median time is reported.
    input_file: Path | None = None


def rate(name: str, target: tuple[str, float] | None = None) -> Figure:
    return Figure(name, lambda report: float(report["rate"]), target)


def memory(target: tuple[str, float] | None = None) -> Figure:
    return Figure("peak MiB", lambda report: float(report["peak_rss_mb"]) * 1e6 / 2**20, target)


def threads(target: tuple[str, float] | None = None) -> Figure:
    return Figure("peak threads", operator.itemgetter("peak_threads"), target)


def growth(report: Report) -> float:
    """Bytes of peak memory per task beyond the baseline. Keeping even the id of each finished task would give 8."""
    baseline = report["baseline"]
    return float(report["peak_rss_mb"] - baseline["peak_rss_mb"]) * 1e6 / float(report["tasks"] - baseline["tasks"])


def ratio_to(peer: str, workload: str, minimum: float) -> Figure:
    """weft's rate divided by that of the peer's workload, at the same size and in the same run."""
    return Figure(
        f"times {peer.title()}'s",
        lambda report: float(report["rate"] / report[peer]["rate"]),
        ("at least", minimum),
        (peer, workload),
    )


def difference_from_dask(report: Report) -> float:
    return float(max(abs(ours - theirs) for ours, theirs in zip(report["series"], report["dask"]["series"])))


def speedup(minimum: float, speed: Callable[[Report], float] = operator.itemgetter("rate")) -> Figure:
    """weft's speed divided by that of the faster peer, in the same run."""
    return Figure(
        "times the faster peer",
        lambda report: speed(report) / max(speed(peer) for peer in report["peers"]),
        ("at least", minimum),
        needs_peers=True,
    )


def round_trip_speed(report: Report) -> float:
    return 1 / float(report["median_us"])


def granularity_beside(peer: str, workload: str, name: str, target: tuple[str, float] | None = None) -> list[Figure]:
    """The peer's shortest efficient task, and weft's divided by that."""
    return [
        Figure(f"{name}, us", lambda report: float(report[peer]["rate"]), None, (peer, workload)),
        Figure("  weft's, times that", lambda r: float(r["rate"] / r[peer]["rate"]), target, (peer, workload)),
    ]


def granularity_case(pattern: str, width: int, times_mpi: float) -> Case:
    workload = f"{pattern}_metg"
    figures = [
        rate("shortest task, us"),
        *granularity_beside("mpi", workload, "MPI over TCP", ("at most", times_mpi)),
        *granularity_beside("mpi_shm", workload, "MPI, shared memory"),
        *granularity_beside("starpu", workload, "StarPU with MPI", ("under", 1)),
        *granularity_beside("taskflow", workload, "Taskflow, one process"),
    ]
    return Case(workload, width, figures)


def result_size_cases(workload: str, sizes: tuple[int, ...]) -> Iterator[Case]:
    """The size is the bytes of each result, and the baseline has the smallest."""
    yield Case(workload, 8, [rate("tasks/s")], runs=3)
    for size in sizes:
        share = Figure(
            "share of the small rate",
            lambda report: float(report["rate"] / report["baseline"]["rate"]),
            ("at least", 1 / 3) if size == 2048 else None,
        )
        figures = [rate("tasks/s"), Figure("GB/s", operator.itemgetter("gigabytes_per_second")), share]
        yield Case(workload, size, figures, baseline_size=8, runs=3)


def network_cases(workload: str, unit: str, count: Callable[[Report], float]) -> Iterator[Case]:
    """The size is the one-way delay. The long delays outweigh the time that 17 hosts take to share the cores."""
    time = Figure(f"us for each {unit}", lambda report: float(report["seconds"]) * 1e6 / count(report))
    delays = Figure(f"delays for each {unit}", lambda r: (time.read(r) - time.read(r["baseline"])) / 2000)
    for delay in (1, 200, 2000):
        yield Case(workload, delay, [time], program="weft_network")
    yield Case(workload, 4000, [time, delays], baseline_size=2000, program="weft_network")


def drift(name: str, key: str, bound: float) -> Figure:
    """The growth of a value from the second fifth of a run to the last."""
    return Figure(name, lambda report: float(report[key][1] - report[key][0]), ("at most", bound))


ROUND_TRIP_FIGURES = [
    Figure("median us", operator.itemgetter("median_us")),
    Figure("four bare hops, us", operator.itemgetter("bare_hops_median_us")),
]
TRANSFER_RATES = [
    rate("GB/s"),
    Figure("in the first round", operator.itemgetter("first_round_rate")),
    Figure("and read in full", operator.itemgetter("all_read_rate")),
]
PATTERN_FIGURES = [rate("tasks/s"), Figure("efficiency at 100 us", operator.itemgetter("efficiency_at_100us"))]
PAUSES = [
    Figure("longest pause, ms", operator.itemgetter("longest_pause_ms")),
    Figure("slowest answer, ms", operator.itemgetter("slowest_answer_ms")),
]
DISPATCH_FIGURES = [rate("tasks/s"), Figure("scheduler us/task", operator.itemgetter("scheduler_us_per_task")), *PAUSES]
WAITING_FIGURES = [Figure("bytes per task", operator.itemgetter("bytes_per_task"), ("under", 300)), *DISPATCH_FIGURES]
VANISH_FIGURES = [Figure("recovery, ms", operator.itemgetter("recovery_ms")), *PAUSES]
ARRAY_FIGURES = [rate("elements/s"), memory(("under", 512))]

CASES = [
    Case("startup", 1, [Figure("ms to first result", lambda r: float(r["seconds"]) * 1e3, ("under", 100))], 1),
    Case(
        "latency",
        10_000,
        [
            *ROUND_TRIP_FIGURES,
            Figure("times the bare hops", lambda r: float(r["median_us"] / r["bare_hops_median_us"]), ("at most", 2.5)),
            speedup(15, round_trip_speed),
        ],
        500,
        runs=5,
    ),
    Case("map", 1_000_000, [rate("tasks/s"), memory(("under", 250)), speedup(500)], 10_000, runs=5),
    Case("chain", 100_000, [rate("tasks/s", ("at least", 50_000)), speedup(100)], 2_000, runs=5),
    Case("reduce", 262_144, [rate("tasks/s"), speedup(300)], 4_096, runs=5),
    Case("nested", 5_000, [rate("tasks/s"), memory(), threads(), speedup(7_500)], 10, runs=5),
    Case(
        "nested",
        50_000,
        [
            rate("tasks/s", ("at least", 1_000_000)),
            memory(("at most", 512)),
            threads(("at most", 100)),
            Figure("bytes per added task", growth, ("under", 1)),
        ],
        baseline_size=5_000,
    ),
    Case("actor_latency", 10_000, [*ROUND_TRIP_FIGURES, speedup(10, round_trip_speed)], 2_000, runs=5),
    Case("actor_pipeline", 200_000, [rate("calls/s"), speedup(10)], 10_000, runs=5),
    Case(
        "lock",
        5_000,
        [
            rate("holds/s"),
            Figure("share that change hands", operator.itemgetter("handover_share")),
            ratio_to("dask", "lock", 10),
        ],
        5_000,
        peers=("dask",),
        runs=5,
    ),
    Case("transfer", 32, [*TRANSFER_RATES, ratio_to("ray", "transfer", 1)], 32),
    Case("transfer_tcp", 32, [*TRANSFER_RATES, ratio_to("dask", "transfer", 1)]),
    Case("transfer_vector", 32, [*TRANSFER_RATES, ratio_to("dask", "transfer", 0.5)]),
    Case("transfer_ucx", 32, TRANSFER_RATES),
    Case("array", 10_000, [*ARRAY_FIGURES, ratio_to("dask", "array", 5)], 10_000, peers=("dask",)),
    Case("array", 30_000, ARRAY_FIGURES),
    Case(
        "array_stencil",
        200,
        [
            rate("steps/s"),
            Figure("tasks per chunk and step", lambda report: float(report["tasks"]) / (16 * 200), ("at most", 1)),
            ratio_to("numpy", "array_stencil", 1),
        ],
        runs=5,
    ),
    Case(
        "matmul",
        4096,
        [rate("GFLOP/s"), Figure("share of the BLAS alone", operator.itemgetter("share_of_blas"), ("at least", 0.8))],
    ),
    Case(
        "spill",
        4096,
        [rate("GB/s"), Figure("sum of peaks, MiB", operator.itemgetter("sum_of_peaks_mib"), ("under", 640))],
    ),
    Case(
        "zarr",
        5_500,
        [
            rate("GB/s reduced"),
            Figure("GB/s written", operator.itemgetter("write_rate")),
            Figure("times the memory", operator.itemgetter("times_memory"), ("at least", 10)),
            memory(("under", 512)),
        ],
    ),
    Case(
        "climatology",
        360,
        [
            Figure("seconds", operator.itemgetter("seconds")),
            Figure("  to open the files", operator.itemgetter("seconds_to_open")),
            Figure("times the memory", operator.itemgetter("times_memory"), ("at least", 10)),
            memory(("under", 1024)),
            Figure("spilled, MiB", operator.itemgetter("spilled_mib"), ("at most", 0)),
            ratio_to("dask", "climatology", 3),
            Figure("largest difference", difference_from_dask, ("under", 1e-3), ("dask", "climatology")),
        ],
        360,
        peers=("dask",),
    ),
    Case("durable", 1_000_000, [rate("results/s", ("at least", 50_000)), memory()]),
    Case("durable_nested", 200, [rate("results/s", ("at least", 120_000))], runs=3),
    Case("resume", 1_000_000, [rate("results/s"), Figure("s to open", operator.itemgetter("start_seconds"))]),
    Case(
        "commands",
        10_000,
        [rate("commands/s"), Figure("share of xargs' rate", operator.itemgetter("share_of_xargs"), ("at least", 0.8))],
    ),
    Case(
        "parking",
        200_000,
        [
            rate("us for each waiting task"),
            threads(),
            Figure("fibers that could park", operator.itemgetter("fibers_parked")),
            Figure("us for each fiber", operator.itemgetter("us_per_fiber")),
        ],
    ),
    Case("metg", 1_000, [rate("us, lower is better", ("at most", 20))], 1_000),
    Case("idle", 5, [rate("% of a core", ("under", 0.1))]),
    *(Case(pattern, 2_000, PATTERN_FIGURES) for pattern in ("stencil", "fft", "all_to_all")),
    granularity_case("stencil", 2, 2),
    *(granularity_case(pattern, 32, 6) for pattern in ("stencil", "fft", "all_to_all")),
    *(
        case
        for workload in ("map_bytes", "reduce_bytes", "nested_bytes")
        for case in result_size_cases(workload, (1000, 1100, 2048, 16_384, 64_000, 67_000, 2**20))
    ),
    *result_size_cases("shuffle", (1000, 1100, 2048, 16_384)),
    *network_cases("network_stencil", "step", operator.itemgetter("size")),
    *(Case("network_nested", delay, [rate("tasks/s")], program="weft_network", runs=3) for delay in (1, 200, 4000)),
    *network_cases("network_latency", "round trip", operator.itemgetter("size")),
    *(
        Case(workload, size, figures, program="weft_scale")
        for workload, sizes, figures in [
            ("dispatch", (1_000, 10_000), DISPATCH_FIGURES),
            ("dispatch_batched", (1_000, 10_000), DISPATCH_FIGURES),
            ("waiting", (1_000_000, 10_000_000), WAITING_FIGURES),
            ("abandon", (10_000_000,), [Figure("s to forget them", operator.itemgetter("seconds")), *PAUSES]),
            ("vanish", (1_000, 10_000), VANISH_FIGURES),
            ("silence", (1_000, 10_000), VANISH_FIGURES),
        ]
        for size in sizes
    ),
    Case(
        "soak",
        600,
        [
            rate("tasks/s"),
            drift("scheduler, MiB added", "scheduler_mib", 8),
            drift("descriptors added", "scheduler_descriptors", 2),
            drift("worker, MiB added", "survivor_mib", 8),
            drift("descriptors added", "survivor_descriptors", 2),
        ],
    ),
]


def workflow_cases(folder: Path | None) -> list[Case]:
    files = sorted(folder.glob("*.txt")) if folder else []
    least = Figure("  the least possible", operator.itemgetter("tight_bound"))
    return [
        Case("workflow", 10, [rate(f"{file.stem} / bound", ("at most", 1.05)), least], input_file=file)
        for file in files
    ]


def measure(command: list[str], workload: str, size: int, input_file: Path | None = None) -> Report | None:
    """Returns the run's report, or None, after saying why, if it failed or its answer was wrong."""
    command = [*command, workload, "--size", str(size)]
    try:
        text = input_file.read_text() if input_file else ""
        run = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, timeout=TIME_LIMIT_S, check=False)
        if run.returncode == 0:
            return dict(json.loads(run.stdout.splitlines()[-1]))
        problem = f"exit status {run.returncode} {run.stdout.strip()}"
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    print(f"{' '.join(command)}: {problem}", file=sys.stderr)
    return None


def measure_case(folder: Path, case: Case) -> Report | None:
    runs = [measure([str(folder / case.program)], case.workload, case.size, case.input_file) for _ in range(case.runs)]
    succeeded = sorted((run for run in runs if run is not None), key=operator.itemgetter("seconds"))
    return succeeded[case.runs // 2] if len(succeeded) == case.runs else None


@functools.cache
def measure_peer(peer: str, workload: str, size: int) -> Report | None:
    return measure([str(PEER_RUNNER), peer], workload, size)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def value_of(figure: Figure, report: Report | None) -> float | None:
    try:
        return None if report is None else figure.read(report)
    except (KeyError, TypeError, ValueError):
        return None


def cell(figure: Figure, report: Report | None) -> str:
    value = value_of(figure, report)
    return "failed" if report is None else "-" if value is None else number(value)


def verdict(figure: Figure, report: Report | None) -> list[str]:
    if figure.target is None:
        return ["", ""]
    relation, bound = figure.target
    value = value_of(figure, report)
    met = value is not None and RELATIONS[relation](value, bound)
    return [f"{relation} {number(bound)}", "met" if met else "missed"]


def rows(case: Case, report: Report | None, peers: list[Report | None]) -> Iterator[list[str]]:
    figures = [f for f in case.figures if not f.compared_with or (report and f.compared_with[0] in report)]
    figures = [figure for figure in figures if peers or not figure.needs_peers]
    for index, figure in enumerate(figures):
        title = [case.workload, f"{case.size:,}"] if index == 0 else ["", ""]
        peer_size = [f"{case.peer_size:,}" if index == 0 else ""] if peers else []
        ours = [figure.name, cell(figure, report), *verdict(figure, report)]
        yield [*title, *ours, *peer_size, *(cell(figure, peer) for peer in peers)]


def print_row(cells: list[str]) -> None:
    columns = ["<16", ">10", "<24", ">10", "<18", "<6", ">8", ">8", ">8"]
    print("  ".join(format(text, column) for text, column in zip(cells, columns)).rstrip(), flush=True)


def main() -> int:
    names = list(dict.fromkeys(case.workload for case in CASES)) + ["workflow"]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--program", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", action="store_true", help="run Dask, Ray, NumPy, MPI, StarPU and Taskflow too")
    parser.add_argument("--workflows", type=Path, metavar="FOLDER", help="replay the recorded workflows, *.txt, in it")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"{', '.join(names)}; by default all")
    args = parser.parse_intermixed_args()
    for name in args.workloads:
        if name not in names:
            parser.error(f"there is no workload '{name}'; choose from {', '.join(names)}")
    workflows = workflow_cases(args.workflows)
    if not workflows and (args.workflows or "workflow" in args.workloads):
        parser.error("--workflows must name a folder that has recorded workflows, as *.txt")

    print_row(["workload", "N", "figure", "weft", "target", "", *(["peers' N", "Dask", "Ray"] if args.peers else [])])
    reports: dict[tuple[str, int | None], Report | None] = {}
    failed = False
    for case in CASES + workflows:
        if args.workloads and case.workload not in args.workloads:
            continue
        report = reports[case.workload, case.size] = measure_case(Path(args.program).parent, case)
        failed |= report is None
        if report is not None:
            report["baseline"] = reports.get((case.workload, case.baseline_size))
        peers = []
        if args.peers and case.peer_size is not None:
            peers = [measure_peer(peer, case.workload, case.peer_size) if peer in case.peers else {} for peer in PEERS]
        if args.peers and report is not None:
            report["peers"] = [peer for peer in peers if peer != {}]  # A failed peer stays, as None.
            for peer, workload in (f.compared_with for f in case.figures if f.compared_with):
                report[peer] = measure_peer(peer, workload, case.size)
        for row in rows(case, report, peers):
            print_row(row)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
