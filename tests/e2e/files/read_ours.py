"""read_ours.py before|after FOLDER: makes groups for weft to write into, and then reads all that weft wrote.

Each line of FOLDER/written has, between tabs, a path, a description and a file of the elements.
"""

from __future__ import annotations

import sys
import warnings
from pathlib import Path

import numpy as np
import xarray
import zarr

FOLDER = Path(sys.argv[2])


def before() -> None:
    for version in 2, 3:
        dataset = xarray.Dataset({"kept": ("x", [1.0, 2.0]), "replaced": ("y", [3.0])}, attrs={"odd": float("nan")})
        dataset.to_zarr(FOLDER / f"theirs{version}", zarr_format=version, consolidated=True)


def after() -> None:
    for line in (FOLDER / "written").read_text().splitlines():
        path, description, elements = line.split("\t")
        values = np.load(path) if path.endswith(".npy") else np.asarray(zarr.open_array(path, mode="r")[...])
        assert f"{values.dtype} ({', '.join(map(str, values.shape))})" == description, line
        assert values.tobytes() == Path(elements).read_bytes(), line

    for version in 2, 3:
        ours = xarray.open_zarr(FOLDER / f"ours{version}", chunks=None, consolidated=False)
        assert zarr.open_group(FOLDER / f"ours{version}", mode="r").metadata.zarr_format == version
        assert ours["steps"].dims == ("time",) and ours["steps"].values.tolist() == [0, 1, 2, 3, 4]
        assert ours["zeros"].values.tolist() == [[0.0] * 3] * 2

        theirs = xarray.open_zarr(FOLDER / f"theirs{version}", chunks=None, consolidated=True)
        assert np.isnan(theirs.attrs["odd"]) and theirs["kept"].values.tolist() == [1.0, 2.0]
        assert theirs["replaced"].values.tolist() == [0, 1, 2] and theirs["added"].values.tolist() == [0, 1]
        assert theirs["added"].dims == ("x",)


warnings.simplefilter("ignore")
{"before": before, "after": after}[sys.argv[1]]()
