// Tests that weft reads what NumPy, zarr-python and xarray write, and that they read what weft writes.

#include <fstream>
#include <random>
#include <sstream>

#include "tests/e2e/files/support.hpp"

namespace files {
namespace {

std::vector<std::string> fields_of(const std::string& line) {
  std::istringstream stream{line};
  std::vector<std::string> fields;
  for (std::string field; std::getline(stream, field, '\t');) fields.push_back(field);
  return fields;
}

// The file that holds the elements, or for a Zarr store one of its chunk files.
fs::path data_file_of(const fs::path& path) {
  if (!fs::is_directory(path)) return path;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{path}) {
    const std::string name = entry.path().filename();
    if (entry.is_regular_file() && name != "zarr.json" && !name.starts_with('.')) return entry.path();
  }
  return {};
}

// Damages the file and reads it. Changed bytes may go unnoticed, but must not crash a worker. A truncated file must
// always be noticed.
void check_damage(const weft::Client& client, const std::string& path, std::mt19937& random) {
  const fs::path file = data_file_of(path);
  if (file.empty()) return;
  const std::string bytes = e2e::read_file(file);
  if (file != path) {
    std::string changed = bytes;
    for (const std::size_t reach : {std::min<std::size_t>(16, bytes.size()), bytes.size()})
      changed[random() % reach] = static_cast<char>(random());
    e2e::write_file(file, changed);
    static_cast<void>(error_from_reading(client, path));
  }
  e2e::write_file(file, bytes.substr(0, bytes.size() / 2));
  const std::string error = error_from_reading(client, path);
  CHECK_THAT(error,
             ContainsSubstring(file.native()) && (ContainsSubstring("damaged") || ContainsSubstring("cut short")));
}

void check_samples(const e2e::Sandbox& sandbox, const std::string& kind, int min_count) {
  if (!has_python()) return;
  run_python("e2e/files/write_samples.py", {kind, sandbox.path("")});
  const weft::Client client = e2e::local_cluster(2, 1);
  std::mt19937 random{1};
  std::ifstream samples{sandbox.path("samples")};
  int count = 0;
  for (std::string line; std::getline(samples, line); ++count) {
    CAPTURE(line);
    const std::vector<std::string> fields = fields_of(line);
    const std::string& path = fields.at(0);
    if (fields.at(1) == "refused") {
      CHECK_THAT(error_from_reading(client, path), ContainsSubstring(fields.at(2)) && ContainsSubstring(path));
      continue;
    }
    wa::Block whole;
    CHECK(error_from([&] { whole = open(path).compute(client); }) == "no error");
    CHECK(description_of(whole) == fields.at(2));
    const bool has_their_elements = bytes_of(whole) == e2e::read_file(fields.at(3));
    CHECK(has_their_elements);
    const auto open_with = [&](const wa::Shape& chunks) {
      return path.ends_with(".npy") ? wa::from_npy(path, chunks) : wa::from_zarr(path, {.chunks = chunks});
    };
    CHECK(has_same_random_part(client, open_with, whole, random));
    check_damage(client, path, random);
  }
  CHECK(count >= min_count);
}

TEST_CASE_METHOD(e2e::Sandbox, "what NumPy writes gives its answer or is refused") { check_samples(*this, "npy", 80); }

TEST_CASE_METHOD(e2e::Sandbox, "what zarr-python writes as Zarr 2 gives its answer or is refused") {
  check_samples(*this, "zarr2", 70);
}

TEST_CASE_METHOD(e2e::Sandbox, "what zarr-python writes as Zarr 3 gives its answer or is refused") {
  check_samples(*this, "zarr3", 80);
}

TEST_CASE_METHOD(e2e::Sandbox, "what xarray writes gives its answer or is refused") {
  check_samples(*this, "xarray", 32);
}

TEST_CASE_METHOD(e2e::Sandbox, "NumPy, zarr-python and xarray read what weft writes") {
  if (!has_python()) return;
  run_python("e2e/files/read_ours.py", {"before", path("")});
  const weft::Client client = e2e::local_cluster(2, 1);

  const wa::Array x = wa::random({7, 10, 5}, {4, 6, 5}, 1) * 100 - 50;
  const std::vector<wa::Array> arrays{x,
                                      x > 0,
                                      x.astype(wa::DType::int32),
                                      x.astype(wa::DType::int64).transpose(),
                                      x.astype(wa::DType::float32).slice({{1, {}}, {{}, {}, -1}}),
                                      x.sum(),
                                      wa::zeros({3, 0}),
                                      wa::arange(5, {3}),
                                      wa::random({40, 10'000}, {30, 4500}, 2),
                                      wa::random({3000, 6}, {2000, 2}, 3)};
  std::ofstream written{path("written")};
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    const wa::Array& array = arrays[index];
    const wa::Block whole = array.compute(client);
    const std::string stem = path(std::to_string(index));
    e2e::write_file(stem, bytes_of(whole));
    array.to_npy(client, stem + ".npy");
    array.to_zarr(client, stem + ".3");
    array.to_zarr(client, stem + ".2", {.zarr_format = 2});
    array.to_zarr(client, stem + ".raw", {.zarr_format = 2 + static_cast<int>(index % 2), .compress = false});
    for (const char* ending : {".npy", ".3", ".2", ".raw"}) {
      CAPTURE(index, ending);
      written << stem << ending << '\t' << description_of(whole) << '\t' << stem << std::endl;
      CHECK(are_same(open(stem + ending).compute(client), whole));
    }
  }
  for (const int version : {2, 3}) {
    const std::string ours = path("ours" + std::to_string(version)), theirs = path("theirs" + std::to_string(version));
    wa::arange(5, {2}).to_zarr(client, ours, {.zarr_format = version, .variable = "steps", .dimensions = {"time"}});
    wa::zeros({2, 3}).to_zarr(client, ours, {.variable = "zeros"});
    wa::arange(3).to_zarr(client, theirs + "/replaced");
    wa::arange(2).to_zarr(client, theirs, {.variable = "added", .dimensions = {"x"}});
  }
  run_python("e2e/files/read_ours.py", {"after", path("")});
}

}  // namespace
}  // namespace files
