// Tests files that are missing, are damaged, or claim sizes that they do not have.

#include <sys/stat.h>

#include <random>

#include "tests/e2e/files/support.hpp"

namespace files {
namespace {

using e2e::Sandbox;
using Cases = std::vector<std::pair<std::string, std::string>>;

std::string npy_with(const std::string& header) {
  return std::string{"\x93NUMPY\x01\x00", 8} + static_cast<char>(header.size()) + '\0' + header + std::string(16, '\0');
}

std::string npy_of_shape(const std::string& shape) {
  return npy_with("{'descr': '<f8', 'fortran_order': False, 'shape': " + shape + "}\n");
}

// A valid .zarray with `changes` appended. A repeated JSON key overrides the earlier one.
std::string zarray_with(const std::string& changes) {
  return R"({"zarr_format": 2, "shape": [4], "chunks": [4], "dtype": "<i4", "order": "C", "fill_value": 7)" +
         (changes.empty() ? "" : ", " + changes) + "}";
}

std::string zarr_json_with(const std::string& changes) {
  return R"({"zarr_format": 3, "node_type": "array", "shape": [4], "data_type": "float32", "fill_value": 0,
             "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [4]}},
             "chunk_key_encoding": {"name": "default"}, "codecs": ["bytes"], )" +
         changes + "}";
}

std::string shards_of(const std::string& chunk_shape) {
  return R"("codecs": [{"name": "sharding_indexed", "configuration": {"codecs": ["bytes"], "index_codecs": ["bytes"],
            "chunk_shape": )" +
         chunk_shape + "}}]";
}

std::string error_from_opening(const std::string& path) {
  return error_from([&] { static_cast<void>(open(path)); });
}

TEST_CASE_METHOD(Sandbox, "a bad .npy file is refused as it is opened") {
  for (const auto& [bytes, words] :
       Cases{{"", "it is empty"},
             {"1,2,3\n", "does not start as"},
             {"\x89HDF\r\n", "HDF5"},
             {"\x93NUMPY\x01", "cut short"},
             {npy_of_shape("(2,)").substr(0, 30), "cut short"},
             {std::string{"\x93NUMPY\x04\0....", 12}, "version 4.0"},
             {std::string{"\x93NUMPY\x02\0\xff\xff\xff\xff", 12}, "4294967295 bytes"},
             {npy_of_shape("(3,)"), "cut short: the shape (3,) of <f8"},
             {npy_of_shape("(1000000000000,)"), "cut short"},
             {npy_of_shape("(4294967296, 4294967296)"), "too large"},
             {npy_of_shape("(99999999999999999999,)"), "lengths from 0"},
             {npy_of_shape("(-1,)"), "lengths from 0"},
             {npy_of_shape("(1 1)"), "header is damaged"},
             {npy_with("{'descr': '<f8', 'shape': (2,)}"), "fortran_order"},
             {npy_with("{'descr': '\x1b[2J'}"), "'\\x1b[2J'"},
             {npy_with("{\"shape\":(1L,2L),'fortran_order':True,'descr':'<i8'}"), "no error"}}) {
    e2e::write_file(path("x.npy"), bytes);
    CHECK_THAT(error_from_opening(path("x.npy")), ContainsSubstring(words));
  }
  CHECK_THAT(error_from_opening(path("none.npy")), ContainsSubstring("there is no file"));
  REQUIRE(::mkfifo(path("pipe.npy").c_str(), 0600) == 0);
  CHECK_THAT(error_from_opening(path("pipe.npy")), ContainsSubstring("not a regular file"));
}

TEST_CASE_METHOD(Sandbox, "bad Zarr metadata is refused as it is opened") {
  CHECK_THAT(error_from_opening(path("none")), ContainsSubstring("there is no folder"));
  CHECK_THAT(error_from_opening(path("")), ContainsSubstring("no zarr.json and no .zarray"));
  for (const auto& [text, words] :
       Cases{{zarray_with(""), "no error"},
             {"\xef\xbb\xbf" + zarray_with("") + "\r\n", "no error"},
             {"", ".zarray is damaged"},
             {"[]", "no JSON object"},
             {zarray_with("").substr(0, 40), ".zarray is damaged"},
             {std::string(100'000, '['), "nested more than"},
             {zarray_with(R"("shape": [-1])"), "[-1] as shape"},
             {zarray_with(R"("shape": [18446744073709551615])"), "as shape"},
             {zarray_with(R"("shape": [1000000000000000000], "chunks": [1])"), "Use larger chunks"},
             {zarray_with(R"("chunks": [0])"), "[0] as the shape of a chunk"},
             {zarray_with(R"("chunks": [2, 2])"), "a length for each axis of (4,)"},
             {zarray_with(R"("chunks": [1000000000000])"), "weft decodes up to 8"},
             {zarray_with(R"("fill_value": "NaN")"), "a value of its type"},
             {zarray_with(R"("fill_value": 3000000000)"), "a value of its type"},
             {zarray_with(R"("dimension_separator": "/../")"), "separator"},
             {zarray_with(R"("order": 1)"), "1 as order"},
             {zarray_with(R"("compressor": {"id": "pickle"})"), "the codec 'pickle'"},
             {zarray_with(R"("filters": [{"id": "fixedscaleoffset"}])"), "where weft needs a number"}}) {
    e2e::write_file(path(".zarray"), text);
    CHECK_THAT(error_from_opening(path("")), ContainsSubstring(words));
  }
  fs::resize_file(path(".zarray"), std::uintmax_t{1} << 32);
  CHECK_THAT(error_from_opening(path("")), ContainsSubstring("reads up to 64"));
  CHECK_THAT(error_from_opening(path(".zarray")), ContainsSubstring("a Zarr store is a folder"));

  for (const auto& [changes, words] :
       Cases{{R"("new": {"must_understand": false})", "no error"},
             {R"("new": {})", "the extension 'new'"},
             {R"("storage_transformers": [{"name": "x"}])", "storage_transformers"},
             {R"("chunk_grid": {"name": "rectilinear"})", "a regular one"},
             {R"("codecs": [])", "\"bytes\" among them"},
             {R"("codecs": [{"name": "transpose", "configuration": {"order": [1]}}, "bytes"])", "each axis once"},
             {shards_of("[3]"), "do not tile"},
             {shards_of("[2, 2]"), "do not tile"},
             {shards_of("[1]") +
                  R"(, "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [99999999999]}})",
              "99999999999 chunks each"}}) {
    e2e::write_file(path("zarr.json"), zarr_json_with(changes));
    CHECK_THAT(error_from_opening(path("")), ContainsSubstring(words));
  }
}

TEST_CASE_METHOD(Sandbox, "metadata with bytes changed at random opens or is refused") {
  const auto [name, text] = GENERATE(table<std::string, std::string>(
      {{"x.npy", npy_of_shape("(1, 2)")},
       {".zarray", zarray_with(R"("filters": [{"id": "delta", "dtype": "<i4"}, {"id": "shuffle", "elementsize": 4}])")},
       {"zarr.json",
        zarr_json_with(shards_of("[2]") + R"(, "dimension_names": ["x"], "attributes": {"add_offset": 1})")}}));
  std::mt19937 random{1};
  constexpr std::string_view letters = "0123456789-.e[]{}\",: N\\\xff";
  int refusals = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string changed = text;
    changed.replace(random() % text.size(), random() % 3, random() % 3, letters[random() % letters.size()]);
    CAPTURE(changed);
    fs::remove(path(name));  // Truncating an existing file would wait for the disk.
    e2e::write_file(path(name), changed);
    refusals += error_from_opening(path(name == "x.npy" ? name : "")) != "no error" ? 1 : 0;
  }
  CHECK((refusals > 500 && refusals < 1000));
}

TEST_CASE_METHOD(Sandbox, "only a chunk that was never written reads as the fill value") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const std::string store = path("x");
  fs::create_directory(store);
  e2e::write_file(store + "/zarr.json", zarr_json_with(R"("fill_value": "0x3fc00000")"));
  const wa::Array x = open(store);
  CHECK(x.sum().compute(client).item<float>() == 6);

  fs::create_directories(store + "/c/0");
  CHECK_THAT(error_from_reading(client, store), ContainsSubstring("c/0': it is a folder"));
  fs::remove(store + "/c/0");
  fs::create_symlink("gone", store + "/c/0");
  CHECK_THAT(error_from_reading(client, store), ContainsSubstring("a link to nothing"));
  fs::rename(store, path("elsewhere"));
  CHECK_THAT(error_from([&] { static_cast<void>(x.compute(client)); }),
             ContainsSubstring("this worker does not see it"));
}

TEST_CASE_METHOD(Sandbox, "a chunk that weft wrote is refused once a byte or its size has changed") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const std::string store = path("x"), chunk = store + "/c/0";
  wa::random({1000}, {}, 1).to_zarr(client, store);
  std::string bytes = e2e::read_file(chunk);
  bytes[bytes.size() / 2] ^= 1;
  e2e::write_file(chunk, bytes);
  CHECK_THAT(error_from_reading(client, store), ContainsSubstring("it is damaged: zstd"));

  for (const int length : {999, 1'000'000}) {
    wa::zeros({length}).to_zarr(client, path("other"));
    fs::copy_file(path("other/c/0"), chunk, fs::copy_options::overwrite_existing);
    CHECK_THAT(error_from_reading(client, store), ContainsSubstring("it is damaged"));
  }
  fs::resize_file(chunk, std::uintmax_t{1} << 40);
  CHECK_THAT(error_from_reading(client, store), ContainsSubstring("it has 1099511627776 bytes"));

  e2e::write_file(store + "/zarr.json", zarr_json_with(shards_of("[4]")));
  e2e::write_file(chunk, std::string(32, '\x7f'));
  CHECK_THAT(error_from_reading(client, store), ContainsSubstring("its index has"));
}

TEST_CASE_METHOD(Sandbox, "decode_cf chooses between xarray's values and the stored ones") {
  const weft::Client client = e2e::local_cluster(1, 1);
  wa::arange(3).to_zarr(client, path("x"), {.zarr_format = 2});
  e2e::write_file(path("x/.zattrs"), R"({"_ARRAY_DIMENSIONS": ["x"], "scale_factor": [0.5], "valid_max": Infinity})");
  CHECK(wa::from_zarr(path("x")).compute(client).values<double>() == std::vector{0.0, 0.5, 1.0});
  CHECK(wa::from_zarr(path("x"), {.decode_cf = false}).compute(client).values<long>() == std::vector{0L, 1L, 2L});
}

}  // namespace
}  // namespace files
