"""check.py FILE: repeats with NumPy and xarray the steps that generator.cpp wrote, and compares the results.

Each step is a line with, between tabs, its operation, its variable, its expression, and the two parts of its tolerance.
Then come "refused" and weft's message, or the type, shape and chunks of weft's result, whose bytes follow the line.
"""

from __future__ import annotations

import re
import sys
import warnings
from collections import Counter
from typing import Any

import numpy as np
import xarray

REFUSALS = (TypeError, ValueError, IndexError, OverflowError)


# Expressions use these where the manual says that weft differs from NumPy.


def ufunc(function: Any, *operands: Any) -> Any:
    """weft has float32 and int32 where NumPy gives float16 and int8."""
    result = function(*operands)
    wider = {"float16": np.float32, "int8": np.int32}.get(result.dtype.name)
    return result if wider is None else function(*(wider(operand) for operand in operands))


def astype(x: Any, dtype: str) -> Any:
    """A float that an integer type cannot hold gives its lowest value, where NumPy's result depends on the machine."""
    if x.dtype.kind != "f" or not dtype.startswith("int"):
        return x.astype(dtype)
    lowest = np.iinfo(dtype).min
    return np.where(abs(x) < -float(lowest), x.astype(dtype), lowest)


def where(condition: Any, x: Any, y: Any) -> Any:
    """A number that does not fit the array's type is refused, as in arithmetic."""
    return np.where(condition, x, np.asarray(y, np.result_type(x, y)))


# These give xarray's operations the arguments that weft's have.


def groupby(x: Any, axis: int, labels: tuple[int, ...]) -> Any:
    array = xarray.DataArray(x)
    return array.groupby(xarray.DataArray(np.array(labels, np.int64), dims=array.dims[axis], name="label"))


def combine(function: Any, x: Any, y: Any, axis: int, labels: tuple[int, ...]) -> Any:
    dims = list(xarray.DataArray(x).dims)
    dims[axis] = "label"
    per_group = xarray.DataArray(y, {"label": sorted(set(labels))}, dims if y.ndim > 1 else ["label"])
    return function(groupby(x, axis, labels), per_group).transpose(*xarray.DataArray(x).dims)


def rolling(x: Any, window: int, axis: int, center: bool, min_periods: int | None) -> Any:
    array = xarray.DataArray(x.astype(np.float64) if x.dtype == bool else x)  # xarray fails on booleans.
    return array.rolling({array.dims[axis]: window}, min_periods, center)


def difference(actual: Any, expected: Any, ulps: float, scale: float) -> str:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"weft gives {actual.dtype} {actual.shape}, and NumPy {expected.dtype} {expected.shape}"
    agrees = actual == expected
    if actual.dtype.kind == "f":
        limits = np.finfo(actual.dtype)
        wide = expected.astype(np.float64)
        tolerance = ulps * float(limits.eps) * (abs(wide) + scale + float(limits.smallest_normal))
        agrees |= np.isnan(actual) & np.isnan(expected) | np.isfinite(expected) & (abs(actual - wide) <= tolerance)
    if agrees.all():
        return ""
    index = tuple(np.argwhere(~agrees)[0].tolist())
    return f"at {index} weft gives {actual[index]!r}, and NumPy {expected[index]!r}"


def problem_with(expression: str, values: dict[str, Any], actual: Any, ulps: float, scale: float) -> str:
    """`actual` is None if weft refused the step."""
    try:
        expected = np.asarray(eval(expression, globals() | values))
    except REFUSALS as error:
        return "" if actual is None else f"only NumPy refuses: {error!r}"
    return "only weft refuses" if actual is None else difference(actual, expected, ulps, scale)


def ancestry(name: str, history: dict[str, str]) -> list[str]:
    """The descriptions of a step and of all that it depends on."""
    needed = {name}
    for each in reversed(history):
        if each in needed:
            needed.update(re.findall(r"\bv\d+\b", history[each]))
    return [line for each, line in history.items() if each in needed]


def main() -> int:
    warnings.simplefilter("ignore")
    counts: Counter[str] = Counter()
    values: dict[str, Any] = {}
    history: dict[str, str] = {}
    seed = ""
    with open(sys.argv[1], "rb") as steps:
        while line := steps.readline().decode().rstrip("\n"):
            if line.startswith("seed\t"):
                seed, values, history = line, {}, {}
                continue
            operation, name, expression, ulps, scale, dtype, description = line.split("\t", 6)
            history[name] = f"  {name} = {expression[:300] or 'input'}  # {dtype} {description[:300]}"
            if dtype != "refused":
                shape = eval(description.split("\t")[0])
                size = int(np.prod(shape)) * np.dtype(dtype).itemsize
                values[name] = np.frombuffer(steps.read(size), dtype).reshape(shape)
            counts["refused" if dtype == "refused" else operation] += 1
            problem = expression and problem_with(expression, values, values.get(name), float(ulps), float(scale))
            if problem:
                counts["WRONG"] += 1
                if counts["WRONG"] <= 10:
                    print(f"{seed}: {problem}", *ancestry(name, history), sep="\n")
    print("steps:", ", ".join(f"{count} {name}" for name, count in sorted(counts.items())))
    # Both sides agree on a refusal also if the test writes its steps wrongly, so there must be few.
    return 1 if counts["WRONG"] or counts["refused"] * 4 > sum(counts.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
