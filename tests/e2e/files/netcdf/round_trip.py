"""round_trip.py write|check FOLDER: has xarray write two years of files, or check what weft has made of them."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

FOLDER = Path(sys.argv[2])


def year(number: int) -> Any:
    random = np.random.default_rng(number)
    days = np.arange(0, 360, 10)
    values = 280 + 10 * random.random((len(days), 4, 3), "f4")
    values[random.random(values.shape) < 0.1] = np.nan
    time = {"units": f"days since {number}-01-01", "calendar": "360_day", "bounds": "time_bounds"}
    attributes = {"units": "K", "note": "é", "levels": np.array([1.5, 2], "f4"), "count": 3, "flags": ["a", "b"]}
    return xr.Dataset(
        {
            "tas": (("time", "lat", "lon"), values, attributes),
            "time_bounds": (("time", "side"), np.stack([days, days + 10], 1)),
        },
        {
            "time": ("time", days + 5, time),
            "lat": ("lat", [-60.0, -20, 20, 60], {"units": "degrees_north"}),
            "lon": np.array([0, 120, 240], "f4"),
            "zone": ("lon", ["west", "middle", "east"]),
            "area": (("lat", "lon"), np.arange(12.0).reshape(4, 3)),
            "height": 2.0,
        },
    )


def check() -> None:
    years = [xr.load_dataset(path) for path in sorted(FOLDER.glob("tas-*.nc"))]
    theirs = xr.concat(years, "time", data_vars="minimal", coords="minimal", compat="equals")
    ours = xr.load_dataset(FOLDER / "copy.nc")
    xr.testing.assert_identical(ours["tas"], theirs["tas"])
    xr.testing.assert_equal(ours["time_bounds"], theirs["time_bounds"])
    assert ours.attrs == {"title": "A copy"} and ours["tas"].attrs["levels"].dtype == "f4"
    with h5py.File(FOLDER / "copy.nc") as file:
        np.testing.assert_array_equal(file["tas"], theirs["tas"].values, strict=True)

    months = theirs["tas"].groupby("time.month")
    mean = (months - months.mean()).weighted(np.cos(np.deg2rad(theirs["lat"]))).mean(("lat", "lon"))
    example = xr.load_dataset(FOLDER / "anomaly.nc")["anomaly"]
    xr.testing.assert_allclose(example.reset_coords(drop=True), mean.reset_coords(drop=True), atol=1e-4)

    for dtype in ("bool", "int32", "int64", "float32", "float64"):
        values = xr.load_dataarray(FOLDER / f"{dtype}.nc").values
        np.testing.assert_array_equal(values, np.arange(7).astype(dtype), strict=True)
    assert xr.load_dataarray(FOLDER / "scalar.nc").values == 21
    assert xr.load_dataarray(FOLDER / "empty.nc").sizes == {"a": 0, "b": 3}


if sys.argv[1] == "write":
    for first in (2000, 2001):
        encoding = {"tas": {"zlib": True}, "zone": {"dtype": "S1" if first == 2000 else str}}
        year(first).to_netcdf(FOLDER / f"tas-{first}.nc", encoding=encoding)
else:
    check()
