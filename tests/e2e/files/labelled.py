"""labelled.py STEP FOLDER: writes files with names, coordinates and times, or checks those that weft wrote."""

from __future__ import annotations

import functools
import itertools
import shutil
import sys
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(sys.argv[2])
RANDOM = np.random.default_rng(1)


def times() -> None:
    """Each line has, between tabs, units, a calendar, a number, and what cftime makes of them."""
    import cftime

    spellings = ["days since 1850-01-01", "days since 1582-10-04 12:00", "hours since 1-1-1 00:00:0.0",
                 "Hours since 1900-01-01T06:30:00Z", "seconds since 1970-01-01 00:00:00 UTC", "d since 2000-02-28",
                 "minutes since 1992-10-8 15:15:42 -06:00", "hrs since 2100-3-1 0:0:0 +0530",
                 "milliseconds since 1582-10-15", "days since -0100-03-01"]
    calendars = ["standard", "Gregorian", "proleptic_gregorian", "julian", "noleap", "365_day", "all_leap", "366_day",
                 "360_day"]
    with (FOLDER / "times").open("w") as lines:
        for units, calendar in [*itertools.product(spellings, calendars), ("months since 1960-01-01", "360_day")]:
            numbers = np.concatenate([np.arange(-2, 3, 0.5), RANDOM.integers(-10**6, 10**6, 40) / 8,
                                      RANDOM.integers(-800, 800, 20) / 24])
            if units.startswith("milli"):
                numbers = np.rint(numbers * 1e5)
            for number, date in zip(numbers, cftime.num2date(numbers, units, calendar.lower())):
                fields = [date.year, date.month, date.day, date.hour, date.minute, date.second, date.microsecond,
                          date.dayofyr, date.daysinmonth]
                print(units, calendar, float(number).hex(), " ".join(map(str, fields)), sep="\t", file=lines)


@functools.cache
def dataset() -> Any:
    import xarray

    edges = xarray.date_range("1999-11-01", periods=7, freq="MS", calendar="noleap", use_cftime=True).values
    odd = {"units": "K", "levels": [1, 2], "limits": [0.5, float("inf")], "flag": True, "words": ["a", "é"],
           "nested": {"a": [None, 1.5]}}
    data = xarray.Dataset(
        {"heat": (("time", "y", "x"), RANDOM.uniform(250, 300, (6, 2, 3)).round(2), odd),
         "rain": (("day", "x"), RANDOM.random((2, 3)))},
        coords={"time": ("time", edges[:-1], {"bounds": "time_bnds", "axis": "T"}),
                "time_bnds": (("time", "nv"), np.stack([edges[:-1], edges[1:]], axis=1)),
                "day": np.array(["2020-02-29T06", "2020-03-01T18"], "M8[ns]"),
                "x": ("x", np.array(["Oslo", "Århus", "東京🗼"])),
                "code": ("x", np.array(["a", "", "long " * 99], object)),
                "lat": (("y", "x"), np.arange(6.0).reshape(2, 3), {"units": "degrees_north"}),
                "height": ((), 2.0, {"units": "m"}),
                "member": "r1"})
    data["time"].encoding = {"units": "days since 1850-01-01"}
    data["heat"].encoding = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 273.0, "_FillValue": -32768}
    data["rain"].encoding = {"_FillValue": -9999.0}
    data["lat"].encoding = {"chunks": (1, 2)}
    data["rain"][0, 0] = np.nan
    return data


def write() -> None:
    import zarr

    for version in 2, 3:
        dataset().to_zarr(path := FOLDER / f"theirs{version}", zarr_format=version, consolidated=True)
        shutil.copytree(path, FOLDER / f"shared{version}")
        shutil.make_archive(str(FOLDER / f"folder{version}"), "zip", FOLDER, path.name)
        with zarr.storage.ZipStore(FOLDER / f"flat{version}.zip", mode="w") as store:
            dataset().to_zarr(store, zarr_format=version)
        dates = np.array(["1969-12-31T23:59", "2024-02-29T12:00"], "M8[m]")
        zarr.create_array(FOLDER / f"dates{version}", data=dates, zarr_format=version)


def check() -> None:
    import xarray
    from xarray.testing import assert_identical

    for version, source in itertools.product([2, 3], [2, 3]):
        def read(name: str) -> Any:
            return xarray.open_zarr(FOLDER / name, chunks=None, consolidated=False, decode_coords="all")

        theirs = read(f"theirs{source}")
        assert_identical(read(f"copy{source}{version}"), theirs)
        assert_identical(read(f"raw{source}{version}"), theirs)
        part = theirs["heat"][4:0:-2, 1, 1:].transpose()
        assert_identical(read(f"part{source}{version}")["heat"], part)
        assert_identical(read(f"part{source}{version}")["time_bnds"].variable, theirs["time_bnds"][4:0:-2].variable)

        shared = xarray.open_zarr(FOLDER / f"shared{version}", chunks=None, consolidated=True)
        assert shared["double"].dims == ("time", "y", "x") and shared["late"].dims == ("late_time", "y", "x")
        assert (shared["late_time"].values == shared["time"].values[2:]).all()
        assert (shared["late"].values == shared["heat"].values[2:]).all()


def archives() -> None:
    values = np.arange(1_500_000, dtype="i4").reshape(500, 3000)
    months = np.array(["1969-12", "2024-02"], "M8[M]")
    np.savez(FOLDER / "stored.npz", x=values[:5], months=months, age=np.array([90, "NaT"], "m8[m]"))
    with zipfile.ZipFile(FOLDER / "deflated.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("x.npy", "w") as member:
            np.save(member, values)
    with zipfile.ZipFile(FOLDER / "bzip2.npz", "w", zipfile.ZIP_BZIP2) as archive, archive.open("x.npy", "w") as member:
        np.save(member, values[:1])
    # The member lies beyond 4 GiB, after a hole in the file.
    with (FOLDER / "zip64.npz").open("wb") as file:
        file.write(b"PK\3\4")
        file.seek(5 << 30)
        np.savez(file, x=values[:5])


warnings.simplefilter("ignore")
{"times": times, "write": write, "check": check, "archives": archives}[sys.argv[1]]()
