"""netcdf_samples.py FOLDER: has xarray, netCDF4 and h5py write files, and notes what they read back from them.

Each line of FOLDER/samples has, between tabs: "netcdf" or "hdf5", a path or a pattern, a variable, the axis or the
dimension of the join, and either "gives", a description and a file of the elements, or "refused" and the error's words.
"""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
import xarray as xr

FOLDER = Path(sys.argv[1])
RANDOM = np.random.default_rng(1)
WIDENED = {"b1": "?", "i1": "i4", "i2": "i4", "i4": "i4", "i8": "i8", "u1": "i4", "u2": "i4", "u4": "i8", "u8": "i8",
           "f2": "f4", "f4": "f4", "f8": "f8"}
LINES: list[str] = []


def gives(reader: str, path: Path, name: str, values: Any, join: str = "0") -> None:
    values = np.asarray(values)
    wide = np.array(values, dtype=WIDENED[values.dtype.str[1:]], order="C")
    if wide.dtype.kind == "f":
        wide[np.isnan(wide)] = np.nan
    elements = FOLDER / f"{len(LINES)}.elements"
    elements.write_bytes(wide.tobytes())
    description = f"{wide.dtype} ({', '.join(map(str, wide.shape))})"
    LINES.append("\t".join([reader, str(path), name, join, "gives", description, str(elements)]))


def refused(reader: str, path: Path, name: str, *words: str) -> None:
    LINES.append("\t".join([reader, str(path), name, "0", "refused", *words]))


def numbers(shape: tuple[int, ...], dtype: str = "f4") -> Any:
    return (RANDOM.random(shape) * 100).astype(dtype)


def read_back(path: Path, group: str | None = None) -> None:
    with xr.open_dataset(path, group=group, decode_times=False) as dataset:
        for name, variable in dataset.data_vars.items():
            gives("netcdf", path, f"{group}/{name}" if group else name, variable.values)


def netcdf_types() -> None:
    for form in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4"):
        path = FOLDER / f"{form}.nc"
        with netCDF4.Dataset(path, "w", format=form) as file:
            file.title = "odd"
            for name, length in {"t": None, "y": 3, "x": 5, "wide": 3001}.items():
                file.createDimension(name, length)
            extra = ["u1", "u2", "u4", "i8", "u8"] if form in ("NETCDF3_64BIT_DATA", "NETCDF4") else []
            for dtype in ["i1", "i2", "i4", "f4", "f8", *extra]:
                file.createVariable(f"records_{dtype}", dtype, ("t", "y", "x"))[:] = numbers((4, 3, 5), dtype)
            if extra:
                file.createVariable("wide_records", "f4", ("t", "wide"))[:] = numbers((4, 3001))
            file.createVariable("fixed", "i2", ("y", "x"))[:] = numbers((3, 5), "i2")
            file.createVariable("scalar", "f8")[...] = 2.5
            file.createVariable("short", "f4", ("t", "x"), fill_value=-1)[:2] = numbers((2, 5))
            file.createVariable("unwritten", "f8", ("y",), fill_value=7)
        read_back(path)
    for records in (0, 3):
        path = FOLDER / f"lone-{records}.nc"
        with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
            file.createDimension("t", None)
            file.createDimension("x", 3)
            file.createVariable("unpadded", "i2", ("t", "x"))[:records] = numbers((records, 3), "i2")
        read_back(path)


def netcdf_encodings() -> None:
    path = FOLDER / "encodings.nc"
    packings: dict[str, tuple[str, dict[str, Any]]] = {
        "doubles": ("i2", {"scale_factor": 0.01, "add_offset": 273.15, "missing_value": np.int16(3)}),
        "floats": ("i2", {"scale_factor": np.float32(0.01), "add_offset": np.float32(273.15)}),
        "wide": ("i4", {"scale_factor": np.float32(0.01), "add_offset": np.float32(1)}),
        "scaled": ("u1", {"scale_factor": np.float32(0.3)}),
        "unsigned": ("i1", {"_Unsigned": "true", "missing_value": np.int8(5)}),
        "marks": ("f4", {"missing_value": np.array([1, 2], "f4")}),
    }
    codecs: dict[str, dict[str, Any]] = {
        "chunked": {}, "deflate": {"compression": "zlib"}, "checked": {"compression": "zlib", "fletcher32": True},
        "big": {"compression": "zlib", "shuffle": False, "endian": "big"}, "zstd": {"compression": "zstd"},
        "bzip2": {"compression": "bzip2"}, "blosc": {"compression": "blosc_lz4"}, "szip": {"compression": "szip"},
    }
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("y", 50)
        file.createDimension("x", 70)
        for name, (dtype, attributes) in packings.items():
            variable = file.createVariable(name, dtype, ("y", "x"))
            variable[:] = RANDOM.integers(-9, 9, (50, 70)).astype(dtype)
            variable.setncatts(attributes)
        for name, options in codecs.items():
            variable = file.createVariable(name, "f8", ("y", "x"), chunksizes=(16, 32), fill_value=-1, **options)
            variable[:30] = numbers((30, 70), "i1")
        group = file.createGroup("outer/inner")
        group.depth = 2
        group.createDimension("z", 2)
        group.createVariable("deep", "i4", ("z", "x"))[:] = numbers((2, 70), "i4")
        group.createVariable("z", "f4", ("x",))[:] = values = numbers((70,))
        file.createGroup("other").createVariable("names", str, ("y",))
    read_back(path)
    with xr.open_dataset(path, group="outer/inner") as dataset:
        gives("netcdf", path, "/outer/inner/deep", dataset["deep"].values)
    gives("netcdf", path, "outer/inner/z", values)
    refused("netcdf", path, "other/names", "text")
    refused("netcdf", path, "outer/none", "it has no variable 'outer/none'", "outer/inner/deep")
    path = FOLDER / "booleans.nc"
    xr.Dataset({"mask": ("x", [True, False, True])}).to_netcdf(path)
    read_back(path)


def hdf5_datasets() -> None:
    kinds: dict[str, Any] = {"plain": {}, "latest": {"libver": ("v110", "v110")}, "block": {"userblock_size": 1024}}
    for title, options in kinds.items():
        path = FOLDER / f"{title}.h5"
        with h5py.File(path, "w", **options) as file:
            file["a/b/contiguous"] = numbers((6, 7), ">i2")
            file.create_dataset("chunked", data=numbers((6, 7)), chunks=(4, 3), maxshape=(6, None))
            file.create_dataset("tiny", data=numbers((40, 30), "u2"), chunks=(3, 4), compression="gzip", shuffle=True)
            file.create_dataset("sparse", (20, 9), "i4", chunks=(3, 4), fillvalue=5, compression="gzip")[4:7] = 1
            file.create_dataset("unwritten", (3,), "f4", fillvalue=2)
            # LZF gives up on the random chunk, which is then stored as it is.
            mixed = np.stack([RANDOM.integers(0, 256, 999), np.arange(999) // 7]).astype("u1")
            file.create_dataset("lzf", data=mixed, chunks=(1, 999), compression="lzf", fletcher32=True)
            if title == "plain":
                file["half"], file["flags"], file["scalar"] = numbers((5,), "f2"), np.array([True, False]), 7
                file["empty"] = np.zeros((0, 3))
                file.create_dataset("offsets", data=numbers((9, 9), "i4"), scaleoffset=0)
                file.create_dataset("large", data=numbers((3, 400, 500), "u1"), chunks=(2, 399, 499))
                file.create_dataset("outside", data=numbers((4,)), external=str(FOLDER / "outside.bin"))
            else:
                file["link"] = h5py.ExternalLink("plain.h5", "tiny")
                layout = h5py.VirtualLayout((6, 7), "f4")
                layout[:] = h5py.VirtualSource("plain.h5", "chunked", (6, 7))
                file.create_virtual_dataset("virtual", layout)
        with h5py.File(path) as file:
            for name in file:
                name = "a/b/contiguous" if name == "a" else name
                gives("hdf5", path, name, file[name][()])
    gives("hdf5", FOLDER / "[lb]*.h5", "sparse", np.hstack([h5py.File(path)["sparse"]] * 2), "-1")
    path = FOLDER / "odd.hdf"
    with h5py.File(path, "w") as file:
        file["group/records"] = np.zeros(2, "i4,f8")
        unknown = file.create_dataset("unknown", (4,), "i4", compression=32123, allow_unknown_filter=True)
        unknown.id.write_direct_chunk((0,), b"1234")
    refused("hdf5", path, "group/records", "records")
    refused("hdf5", path, "group", "it has no dataset 'group'", "group/records")
    refused("hdf5", path, "unknown", "filter 32123", "HDF5_PLUGIN_PATH")
    refused("hdf5", FOLDER / "NETCDF3_CLASSIC.nc", "fixed", "Use from_netcdf")


def future_formats() -> None:
    for message in ("layout", "datatype"):
        path = FOLDER / f"future-{message}.hdf"
        # The earliest format has no checksums, so that the first byte of a message, its version, can be raised.
        with h5py.File(path, "w", libver="earliest") as file:
            address = file.create_dataset("v", data=numbers((3,), "<f4")).id.get_offset()
        old = b"\x03\x01" + address.to_bytes(8, "little") if message == "layout" else b"\x11\x20\x1f\x00\x04"
        path.write_bytes(path.read_bytes().replace(old, b"\xf1" + old[1:]))
        refused("hdf5", path, "v", f"bad version number for {message}", "may be newer than HDF5 ")
        refused("netcdf", path, "v", "newer than HDF5 ")


def month(number: int, days: int = 3, **changes: Any) -> Any:
    parts: dict[str, Any] = {"dims": ("time", "lat"), "lat": [1.0, 2.0], "dtype": "f4", "units": "K"}
    parts |= {"calendar": "noleap", **changes}
    time = ("time", np.arange(days), {"units": f"days since 2000-{number:02}-01", "calendar": parts["calendar"]})
    values = numbers((days, len(parts["lat"])), parts["dtype"])
    coordinates = {"time": time, parts["dims"][1]: parts["lat"]}
    return xr.DataArray(values, coordinates, parts["dims"], "v", {"units": parts["units"]})


def joins() -> None:
    encodings: list[dict[str, Any]] = [
        {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -1}, {"zlib": True, "chunksizes": (2, 1)},
        {"dtype": "i2", "scale_factor": np.float32(0.02), "_FillValue": 9}, {"_FillValue": 1e20},
    ]
    parts = []
    for number, days in enumerate([3, 5, 1, 0, 31, 2, 4, 3, 2, 6, 1, 2], 1):
        part, path = month(number, days), FOLDER / f"month-{number}.nc"
        part[:1, 0] = np.nan
        form = "NETCDF4" if number % 2 == 0 else "NETCDF3_64BIT"
        part.to_netcdf(path, format=form, encoding={"v": encodings[(number - 1) % 4]}, unlimited_dims=["time"])
        parts.append(xr.load_dataarray(path, decode_times=False).values)
    gives("netcdf", FOLDER / "month-*.nc", "v", np.concatenate(parts))

    tiles = [month(1, lat=[number, number + 0.5]) for number in range(3)]
    for number, tile in enumerate(tiles):
        tile.to_netcdf(FOLDER / f"tile-{number}.nc")
        tile.isel(lat=0).to_netcdf(FOLDER / f"row-{number}.nc")
    for join in ("1", "lat"):
        gives("netcdf", FOLDER / "tile-?.nc", "v", np.hstack(tiles), join)
    gives("netcdf", FOLDER / "row-?.nc", "v", np.stack([tile[:, 0] for tile in tiles]), "lat")

    others = {
        "shape is (3, 3), and not (3, 2)": month(2, lat=[1.0, 2.0, 3.0]),
        "type is int32, and not float32": month(2, dtype="i4"),
        "dimensions are (time, lon)": month(2, dims=("time", "lon")),
        "coordinate 'lat' has other values": month(2, lat=[2.0, 1.0]),
        "no coordinate 'time'": month(2).drop_vars("time"),
        "calendar is 360_day": month(2, calendar="360_day"),
        "units are 'degC'": month(2, units="degC"),
    }
    for number, (words, other) in enumerate(others.items()):
        month(1).to_netcdf(FOLDER / f"pair-{number}-a.nc")
        other.to_netcdf(FOLDER / f"pair-{number}-b.nc")
        refused("netcdf", FOLDER / f"pair-{number}-?.nc", "v", words, f"pair-{number}-a.nc", f"pair-{number}-b.nc")

    lat = np.array([1.234, 5.678])
    for damaged in "ab":
        for name in "ab":
            path = FOLDER / f"damaged-{damaged}-{name}.nc"
            month(1 if name == "a" else 2, lat=lat).to_netcdf(path, encoding={"lat": {"fletcher32": True}})
        path = FOLDER / f"damaged-{damaged}-{damaged}.nc"
        path.write_bytes(path.read_bytes().replace(lat.tobytes(), lat[::-1].tobytes()))
        refused("netcdf", FOLDER / f"damaged-{damaged}-?.nc", "v", path.name, "checksum")


def joined_bounds() -> None:
    edges = np.array([[0.0, 1], [1, 2], [2, 3]])
    for key, fix in {"bounds": 'coord("time").bounds()', "climatology": "apart"}.items():
        days = month(1, 6)
        for name, array in {"a": days[:3], "b": days[3:], "c": month(2)}.items():
            part = array.to_dataset().assign(edges=(("time", "side"), edges))
            part["time"].attrs[key] = "edges"
            part.to_netcdf(FOLDER / f"{key}-{name}.nc")
        gives("netcdf", FOLDER / f"{key}-[ab].nc", "edges", np.vstack([edges, edges]))
        refused("netcdf", FOLDER / f"{key}-?.nc", "edges", f"{key}-c.nc", "units 'days since 2000-02-01'", fix)


warnings.simplefilter("ignore")
netcdf_types()
netcdf_encodings()
hdf5_datasets()
future_formats()
joins()
joined_bounds()
(FOLDER / "samples").write_text("".join(f"{line}\n" for line in LINES))
