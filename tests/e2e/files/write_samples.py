"""write_samples.py KIND FOLDER: has NumPy, zarr-python or xarray write files, and notes what they read back from them.

Each line of FOLDER/samples has, between tabs, a path and either "gives", a description and a file of the elements, or
"refused" and words that the error must have.
"""

from __future__ import annotations

import itertools
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(sys.argv[2])
RANDOM = np.random.default_rng(1)
WIDENED = {"b1": "?", "i1": "i4", "i2": "i4", "i4": "i4", "i8": "i8", "u1": "i4", "u2": "i4", "u4": "i8", "u8": "i8",
           "f2": "f4", "f4": "f4", "f8": "f8"}
DATES = ["<M8[ns]", ">M8[D]", "<m8[5s]"]
REFUSED = {"c16": "complex", "U3": "text", "S3": "text", "i4,f8": "records"}
LINES: list[str] = []


def gives(path: Path, values: Any) -> None:
    values = np.asarray(values)
    if values.dtype.kind in "Mm":
        values = values.astype("i8")
    wide = np.array(values, dtype=WIDENED[values.dtype.str[1:]], order="C")
    if wide.dtype.kind == "f":
        wide[np.isnan(wide)] = np.nan
    elements = FOLDER / f"{len(LINES)}.elements"
    elements.write_bytes(wide.tobytes())
    LINES.append(f"{path}\tgives\t{wide.dtype} ({', '.join(map(str, wide.shape))})\t{elements}")


def refused(path: Path, words: str) -> None:
    LINES.append(f"{path}\trefused\t{words}")


def new_path(*parts: object) -> Path:
    return FOLDER / "-".join(str(part).replace("/", "slash") for part in (len(LINES), *parts))


def sample(dtype: str, shape: tuple[int, ...] = (7, 10, 5)) -> Any:
    """Random values over the type's whole range, but for uint64, and the odd ones among floats."""
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.asarray(RANDOM.random(shape) < 0.5)
    if kind in "Mm":
        return np.where(sample("b1", shape), sample("i8", shape), -(2**63)).astype(dtype)
    if kind in "iu":
        limits = np.iinfo(np.dtype(dtype).newbyteorder("="))
        return np.asarray(RANDOM.integers(limits.min, min(limits.max, 2**63 - 1), shape, endpoint=True)).astype(dtype)
    values = np.asarray(RANDOM.normal(0, 100, shape)).astype(dtype)
    if values.size > 5:
        values.flat[:5] = [np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).smallest_subnormal]
    return values


def write_npy() -> None:
    def save(values: Any, version: tuple[int, int] | None = None) -> Path:
        path = new_path(values.dtype.str, ".npy")
        with path.open("wb") as file:
            np.lib.format.write_array(file, values, version)
        return path

    def check(values: Any, version: tuple[int, int] | None = None) -> None:
        path = save(values, version)
        gives(path, np.load(path))

    for dtype, byte_order, order in itertools.product(WIDENED, "<>", "CF"):
        check(np.asarray(sample(byte_order + dtype), order=order))
    for dtype in DATES:
        check(sample(dtype))
    for version in (1, 0), (2, 0), (3, 0):
        check(sample("f8"), version)
    for shape in (), (0,), (3, 0, 2), (1,), (1,) * 32, (300, 1100), (3, 140_000), (70_000, 3), (2, 2100, 3, 30):
        check(sample("f4", shape))
        check(np.asarray(sample(">i2", shape), order="F"))
    check(np.arange(2**16, dtype="u2").view("f2"))
    for dtype, words in (REFUSED | {"O": "Python objects", "g": "wider than 64"}).items():
        refused(save(np.zeros(3, dtype)), words)
    refused(save(np.array([1, 2**63], "u8")), "9223372036854775808, which is too large")
    refused(save(np.zeros((1,) * 33)), "33 axes")
    for write, order in itertools.product([np.savez, np.savez_compressed], "CF"):
        with (path := new_path("archive.npy")).open("wb") as archive:
            write(archive, x=np.asarray(sample("f4", (3, 700, 150)), order=order))
        gives(path, np.load(path)["x"])


def write_zarr(version: int) -> None:
    import numcodecs
    import zarr
    from zarr.codecs import numcodecs as wrapped

    def create(values: Any, part: Any = ..., **options: Any) -> Path:
        path = new_path(values.dtype.str, *options)
        options.setdefault("chunks", (4, 6, 5) if values.ndim == 3 else "auto")
        store = zarr.create_array(path, shape=values.shape, dtype=values.dtype, zarr_format=version, **options)
        store[part] = values[part]
        return path

    def check(values: Any, part: Any = ..., **options: Any) -> None:
        path = create(values, part, **options)
        gives(path, zarr.open_array(path)[...])

    def codec(name: str, **settings: Any) -> Any:
        return getattr(numcodecs if version == 2 else wrapped, name)(**settings)

    for dtype in WIDENED:
        check(sample(dtype))
    for shape in (), (0,), (3, 0), (1,), (200, 700):
        check(sample("f8", shape))
    check(sample("i2"), compressors=None)
    for name in "Zstd", "Zlib", "GZip", "LZ4", "BZ2", "LZMA", "Blosc", "CRC32", "CRC32C", "Adler32":
        check(sample("i4") % 7, compressors=codec(name))
    for name, shuffle in zip(["lz4", "lz4hc", "blosclz", "zstd", "zlib"], itertools.cycle([2, 1, 0])):
        check(sample("i4", (40, 100)) % 7, compressors=codec("Blosc", cname=name, shuffle=shuffle))

    smooth = RANDOM.uniform(990, 1010, (7, 10, 5))
    filters: list[tuple[Any, str, dict[str, Any]]] = [
        (sample("i8"), "Delta", {"dtype": "i8"}),
        (smooth.astype("i4"), "Delta", {"dtype": "i4", "astype": "i2"}),
        (smooth.astype("f4"), "Delta", {"dtype": "f4"}),
        (smooth, "FixedScaleOffset", {"offset": 1000, "scale": 10, "dtype": "f8", "astype": "i1"}),
        (smooth.astype("f4"), "FixedScaleOffset", {"offset": 0.1, "scale": 3.3, "dtype": "f4"}),
        (smooth, "Quantize", {"digits": 1, "dtype": "f8"}),
        (smooth, "BitRound", {"keepbits": 9}),
        (smooth, "AsType", {"encode_dtype": "f4", "decode_dtype": "f8"}),
        (sample("b1"), "PackBits", {}),
    ]
    for values, name, settings in filters:
        check(values, filters=[codec(name, **settings)])
    refused(create(smooth, compressors=codec("Fletcher32")), "the codec 'fletcher32'")

    corner = np.s_[:3, :2]
    for dtype, fill in [("f4", np.nan), ("f8", -np.inf), ("f2", 0.1), ("f4", 0.1), ("i2", -7), ("i8", 2**62 + 1),
                        ("u1", 255), ("b1", True), ("f8", None), (">i4", 3)] + [(dtype, None) for dtype in DATES]:
        check(sample(dtype), corner, fill_value=fill)
    check(smooth, attributes={"odd": [float("nan"), -float("inf")], "text": 'NaN \\" [', "scale_factor": 2})
    for encoding, separator in itertools.product(["v2"] if version == 2 else ["v2", "default"], "./"):
        for values in smooth, sample("i4", ()):
            check(values, chunk_key_encoding={"name": encoding, "separator": separator})
    for dtype, words in REFUSED.items():
        refused(create(np.zeros(3, dtype)), words)

    group = zarr.open_group(path := new_path("group"), zarr_format=version)
    group.create_group("inner").create_array("x", data=smooth)
    refused(path, "group, not an array. Add the name of a member to the path: 'inner'")
    gives(path / "inner" / "x", smooth)

    if version == 2:
        for dtype, compressor in itertools.product(["f8", ">f4", ">u2"], ["auto", None]):
            check(sample(dtype), order="F", compressors=compressor)
        check(sample(">i4"), order="F", filters=[codec("Delta", dtype=">i4"), codec("Shuffle", elementsize=4)])
        check(smooth, filters=[codec("Quantize", digits=1, dtype="f8", astype="f2")])
        return

    own = zarr.codecs
    big = own.BytesCodec(endian="big")
    for compressors in [own.BloscCodec()], [own.GzipCodec(), own.Crc32cCodec()], [codec("Shuffle"), own.ZstdCodec()]:
        check(smooth, compressors=compressors)
    for dtype in "f8", "u2":
        check(sample(dtype), serializer=big, filters=[own.TransposeCodec(order=(1, 2, 0))])
    check(smooth, filters=[own.TransposeCodec(order=(1, 2, 0)), own.TransposeCodec(order=(1, 0, 2))], compressors=None)
    check(sample("i4"), serializer=big, filters=[codec("Delta", dtype="i4")])
    for part, location, compressor in itertools.product([..., corner], ["start", "end"], ["auto", None]):
        shards = {"shape": (4, 6, 5), "index_location": location}
        check(sample("i2"), part, chunks=(2, 3, 1), shards=shards, fill_value=9, compressors=compressor)
    check(smooth, chunks=(2, 3, 5), shards=(4, 6, 5), filters=[own.TransposeCodec(order=(2, 0, 1))])
    refused(create(smooth, serializer=own.ShardingCodec(chunk_shape=(2, 3, 5))), "inside or beside another")


def write_xarray() -> None:
    import xarray
    import zarr

    warm = RANDOM.uniform(250, 300, (7, 10))
    gappy = np.where(RANDOM.random(warm.shape) < 0.2, np.nan, warm)
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 273.15}
    variables: dict[str, tuple[Any, dict[str, Any]]] = {
        "plain": (gappy, {}),
        "counts": (sample("i2", warm.shape) % 3, {}),
        "flags": (gappy > 270, {}),
        "packed": (gappy, packing | {"_FillValue": -32768}),
        "packed_whole": (warm, packing),
        "scaled": (gappy.astype("f4"), {"dtype": "u1", "scale_factor": np.float32(1.3), "_FillValue": 0}),
        "masked": (gappy, {"_FillValue": -9999.9}),
        "masked_single": (gappy.astype("f4"), {"_FillValue": -9999.9}),
        "masked_short": (gappy, {"dtype": "i2", "_FillValue": -1}),
        "masked_long": (gappy, {"dtype": "i4", "missing_value": -1}),
        "unsigned": (gappy - 100, {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1}),
        "scalar": (np.array(280.0), packing),
    }
    days = np.arange("2020-01-01", "2020-01-08", dtype="M8[D]").astype("M8[ns]")
    for version in 2, 3:
        dataset = xarray.Dataset(coords={"time": days, "x": np.arange(10.0)})
        for name, (values, encoding) in variables.items():
            dataset[name] = (("time", "x")[: values.ndim], values)
            dataset[name].encoding = encoding | ({"chunks": (4, 4)} if values.ndim else {})
        dataset["age"] = ("time", days - days[0])
        dataset.to_zarr(path := new_path("dataset", version), zarr_format=version)
        read_back = xarray.open_zarr(path, chunks=None)
        for name in *variables, "x":
            gives(path / name, read_back[name].values)
        for name in "time", "age":
            gives(path / name, zarr.open_array(path / name)[...])
        refused(path, "'age', 'counts'")


warnings.simplefilter("ignore")
WRITERS = {"npy": write_npy, "zarr2": lambda: write_zarr(2), "zarr3": lambda: write_zarr(3), "xarray": write_xarray}
WRITERS[sys.argv[1]]()
(FOLDER / "samples").write_text("".join(line + "\n" for line in LINES))
