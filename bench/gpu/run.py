#!/usr/bin/env python3
"""Runs weft's checks and benchmarks for a real GPU, beside the peers, and prints one table.

It is started from the folder that `./dev gpu-bundle` made. A step that fails or hangs is reported as such, and the rest
still run. The peers run in this Python, so it needs cupy, jax, dask and distributed for their columns.
"""

from __future__ import annotations

import argparse
import math
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKLOADS = ["arcs", "dot", "sum32", "columns", "transposed", "smooth", "softplus32"]
RUNNERS = {"weft": WORKLOADS, "limit": ["arcs", "dot"], "jax": WORKLOADS, "cupy": WORKLOADS, "dask": ["arcs"]}
MAX_TIMES_FASTEST = 1.25
MIN_TIMES_DASK = 3


@dataclass
class Outcome:
    problem: str  # Empty if the step succeeded.
    output: str


@dataclass
class Figure:
    seconds: float
    answer: float


def run_step(name: str, command: list[str], logs: Path, limit: float) -> Outcome:
    """Runs a command to its end or its limit, with its output in a file of its own."""
    print(f"== {name}", file=sys.stderr, flush=True)
    log = logs / (name.replace(" ", "-") + ".log")
    environment = dict(os.environ)
    # The bundle's libraries are for its own programs. The peers' libraries come with their Python.
    if command[0] != sys.executable:
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(HERE / "lib"), os.environ.get("LD_LIBRARY_PATH")]))
    problem = ""
    with log.open("w") as file:
        try:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=environment,
                                       start_new_session=True)
        except OSError as error:
            print(error, file=file)
            return Outcome("failed", "")
        try:
            problem = {0: "", 77: "skipped"}.get(process.wait(limit), "failed")
        except subprocess.TimeoutExpired:
            problem = "hung"
        finally:
            # The process is not waited for, since one that is stuck in the driver outlives even SIGKILL.
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    output = log.read_text(errors="replace")
    return Outcome("not installed" if problem and "ModuleNotFoundError" in output else problem, output)


def program(name: str, *arguments: object) -> list[str]:
    return [str(HERE / "bin" / name), *map(str, arguments)]


def measure(runner: str, names: list[str], options: argparse.Namespace) -> dict[str, Figure | str]:
    sizes = [str(options.n), str(options.side)]
    command = (program("weft_gpu_arrays") if runner == "weft" else [sys.executable, str(HERE / "peers.py"), runner])
    # The peers take seconds to start, so one process runs all their workloads on stored arrays.
    groups = [[name] for name in names] if runner == "weft" else [
        [name for name in names if (name == "arcs") == is_arcs] for is_arcs in (True, False)]
    results: dict[str, Figure | str] = {}
    for group in filter(None, groups):
        outcome = run_step(f"{runner} {group[0]}", command + sizes + group, options.logs, options.limit)
        results.update({name: outcome.problem or "failed" for name in group})
        for name, seconds, answer in re.findall(rf"^{runner} (\w+) ([\d.]+) (\S+)$", outcome.output, re.MULTILINE):
            results[name] = Figure(float(seconds), float(answer))
        if "interpreter" in outcome.output:
            print(outcome.output, file=sys.stderr)
    return results


def answer_tolerance(name: str, options: argparse.Namespace) -> float:
    """The relative tolerance. Each runner draws different random numbers, and some sum in single precision."""
    samples = 10 * options.n if name == "arcs" else options.side if name == "columns" else options.side ** 2
    return 8 / math.sqrt(samples) + 1e-3


def verdict(results: dict[str, Figure | str], tolerance: float) -> tuple[str, bool]:
    """Compares weft's time with the others'. Also returns whether weft ran and gave the right answer."""
    weft = results["weft"]
    others = {runner: figure for runner, figure in results.items() if runner != "weft" and isinstance(figure, Figure)}
    if not isinstance(weft, Figure):
        return "no figure", False
    if not others:
        return "nothing to compare with", True
    if not any(abs(weft.answer - other.answer) <= tolerance * abs(other.answer) for other in others.values()):
        return f"WRONG ANSWER {weft.answer}", False
    fastest = min(others, key=lambda runner: others[runner].seconds)
    ratio = weft.seconds / others[fastest].seconds
    text = f"{ratio:.2f} times {fastest}'s time: {'met' if ratio <= MAX_TIMES_FASTEST else 'MISSED'}"
    if "dask" in others:
        lead = others["dask"].seconds / weft.seconds
        text += f"; {lead:.1f} times as fast as dask: {'met' if lead >= MIN_TIMES_DASK else 'MISSED'}"
    return text, True


def cell(result: Figure | str) -> str:
    return f"{result.seconds * 1000:,.2f} ms" if isinstance(result, Figure) else result


def checks(options: argparse.Namespace) -> dict[str, list[str]]:
    return {
        "doctor": program("weft", "doctor", "--burn", "2s"),
        "task tests": program("gpu_cluster_tests", "[gpu]"),
        "array tests": program("array_tests", "[gpu]"),
        "static runtime": program("arc_sum_static", 32),
        "array job": program("array_job", options.n),
        "tasks and copies": program("weft_gpu_bench"),
    }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"checks, or any of {', '.join(WORKLOADS)} (all)")
    parser.add_argument("--n", type=int, default=100_000, help="the N of arcs and of the array job (%(default)s)")
    parser.add_argument("--side", type=int, default=32_768,
                        help="the side of the stored arrays (%(default)s, for which CuPy needs about 40 GiB)")
    parser.add_argument("--limit", type=float, default=240, help="seconds after which a step has hung (%(default)s)")
    parser.add_argument("--logs", type=Path, default=Path("gpu-logs"), help="the folder for output (%(default)s)")
    options = parser.parse_args()
    options.steps = options.steps or ["checks", *WORKLOADS]
    for step in set(options.steps) - {"checks", *WORKLOADS}:
        parser.error(f"there is no step '{step}'")
    return options


def main() -> int:
    options = parse_options()
    # Each step has a session of its own, so only run_step's clean-up can end it.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    options.logs.mkdir(parents=True, exist_ok=True)
    rows = [["", *RUNNERS, "verdict"]]
    all_passed = True
    for name, command in checks(options).items() if "checks" in options.steps else []:
        outcome = run_step(name, command, options.logs, options.limit)
        missed = "a target was MISSED" if "MISSED" in outcome.output else ""
        rows.append([name, outcome.problem or "passed", *[""] * (len(RUNNERS) - 1), missed])
        all_passed &= not outcome.problem

    names = [name for name in WORKLOADS if name in options.steps]
    columns = {runner: measure(runner, [name for name in names if name in known], options)
               for runner, known in RUNNERS.items()}
    for name in names:
        results = {runner: column.get(name, "") for runner, column in columns.items()}
        text, is_right = verdict(results, answer_tolerance(name, options))
        rows.append([name, *map(cell, results.values()), text])
        all_passed &= is_right

    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(text.ljust(width) for text, width in zip(row, widths)).rstrip())
    print(f"\nEach step's output is in {options.logs}.")
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
