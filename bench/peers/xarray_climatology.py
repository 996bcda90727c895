"""The `climatology` workload of workloads.md, with xarray on Dask."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from typing import Any

import numpy as np
import psutil
import xarray as xr
from distributed import Client

from harness import Result

ROWS, COLUMNS = 360, 720
MONTH_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


def signal(day: Any) -> Any:
    return (day % 365 + day * day % 101) / 64


def pattern() -> Any:
    row, column = np.ogrid[:ROWS, :COLUMNS]
    values = np.where((row // 20 + column // 30) % 4 == 0, np.nan, (7 * row + 13 * column) % 64 / 32)
    return xr.DataArray(values.astype("f4"), {"lat": -89.75 + 0.5 * np.arange(ROWS)}, ("lat", "lon"))


def write_month(folder: str, month: int) -> None:
    first = month // 12 * 365 + sum(MONTH_LENGTHS[:month % 12])
    days = first + np.arange(MONTH_LENGTHS[month % 12])
    times = ("time", days, {"units": "days since 1991-01-01", "calendar": "noleap"})
    values = 280 + xr.DataArray(signal(days).astype("f4"), {"time": times}, "time") * pattern()
    values.rename("sst").to_netcdf(f"{folder}/sst-{month:04}.nc")


def global_mean(field: Any) -> Any:
    return field.weighted(np.cos(np.deg2rad(field["lat"]))).mean(("lat", "lon"))


def mean_anomaly(days: Any, normals: Any) -> Any:
    return global_mean(days.groupby("time.month") - normals).drop_vars("month")


def bytes_written() -> int:
    """What this process and its descendants have written to disks so far."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += process.io_counters().write_bytes
    return total


def measure(client: Client, months: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        client.gather([client.submit(write_month, folder, month) for month in range(months)])
        os.sync()
        written_before = bytes_written()

        start = time.perf_counter()
        x = xr.open_mfdataset(f"{folder}/sst-*.nc", combine="nested", concat_dim="time", parallel=True,
                              data_vars="minimal", coords="minimal", compat="override")["sst"]
        opened = time.perf_counter()
        # In one graph, Dask would hold every chunk until the climatology is known.
        normals = x.groupby("time.month").mean().chunk(month=-1).persist()
        # Without map_blocks, the subtraction would split the array into a chunk for each day.
        template = x.isel(lat=0, lon=0, drop=True).astype("f8")
        series = xr.map_blocks(mean_anomaly, x, args=[normals], template=template).values
        seconds = time.perf_counter() - start
        spilled = bytes_written() - written_before

    signals = xr.DataArray(signal(np.arange(len(series))), {"time": x["time"]}).groupby("time.month")
    error = float(np.abs(series - ((signals - signals.mean()) * global_mean(pattern())).values).max())
    extra = {"seconds_to_open": opened - start, "spilled_mib": spilled >> 20, "largest_error": error,
             "series": series.tolist()}
    return Result(len(x.chunks[0]), seconds, x.nbytes / seconds / 1e9, "GB/s", error < 1e-3, extra)
