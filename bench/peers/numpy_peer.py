"""NumPy's side of the workloads that workloads.md defines. It runs in one process, on one core."""

from __future__ import annotations

import contextlib
import sys
import time

import numpy as np

import harness
from harness import Result

SIDE = 1000


def array_stencil(_: None, steps: int) -> Result:
    start = time.perf_counter()
    line = np.arange(SIDE, dtype=np.float64)
    u = line[:, np.newaxis] + 2 * line
    for _step in range(steps):
        u = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    mean = float(u.mean())
    seconds = time.perf_counter() - start
    return Result(0, seconds, steps / seconds, "steps/s", mean == 1.5 * (SIDE - 1))


def warm_up(handle: None) -> None:
    array_stencil(handle, 5)


def main() -> int:
    workloads = {"array_stencil": array_stencil}
    return harness.main("numpy", np.__version__, lambda _: contextlib.nullcontext(), lambda _: 2, warm_up, workloads)


if __name__ == "__main__":
    sys.exit(main())
