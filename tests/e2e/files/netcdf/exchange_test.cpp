// Tests that weft reads what xarray, netCDF4 and h5py write, and that they read what weft writes.

#include <fstream>
#include <random>
#include <sstream>

#include "tests/e2e/files/support.hpp"

namespace files {
namespace {

using e2e::Sandbox;

/// A line of netcdf_samples.py's list.
struct Sample {
  explicit Sample(const std::string& line) {
    std::istringstream stream{line};
    for (std::string* field : {&reader, &pattern, &variable, &join, &outcome}) std::getline(stream, *field, '\t');
    for (std::string detail; std::getline(stream, detail, '\t');) details.push_back(detail);
  }

  [[nodiscard]] wa::Array open(const wa::Shape& chunks = {}) const {
    if (reader == "hdf5") return wa::from_hdf5(pattern, variable, {.chunks = chunks, .axis = std::stoi(join)});
    if (std::isalpha(join[0]) != 0) return wa::from_netcdf(pattern, variable, {.chunks = chunks, .concat_dim = join});
    return wa::from_netcdf(pattern, variable, {.chunks = chunks, .axis = std::stoi(join)});
  }

  std::string reader, pattern, variable, join, outcome;
  std::vector<std::string> details;
};

// Changed bytes may go unnoticed where there is no checksum, but a file that is cut short may not.
void check_damage(const weft::Client& client, const Sandbox& sandbox) {
  for (const std::string name : {"NETCDF3_CLASSIC.nc", "NETCDF3_64BIT_DATA.nc", "NETCDF4.nc"}) {
    const std::string bytes = e2e::read_file(sandbox.path(name)), cut = sandbox.path("cut-" + name);
    for (const std::size_t size : {std::size_t{30}, bytes.size() / 2, bytes.size() - 4}) {
      CAPTURE(size);
      e2e::write_file(cut, bytes.substr(0, size));
      CHECK_THAT(error_from([&] { static_cast<void>(wa::from_netcdf(cut, "fixed")); }),
                 ContainsSubstring(cut) && (ContainsSubstring("cut short") || ContainsSubstring("damaged")));
    }
  }
  std::string bytes = e2e::read_file(sandbox.path("plain.h5"));
  const wa::Block numbers = wa::from_hdf5(sandbox.path("plain.h5"), "lzf").compute(client);
  bytes.at(bytes.find(std::string{numbers.values<int>().begin(), numbers.values<int>().begin() + 999}) + 500) ^= 1;
  e2e::write_file(sandbox.path("changed.h5"), bytes);
  CHECK_THAT(error_from([&] { static_cast<void>(wa::from_hdf5(sandbox.path("changed.h5"), "lzf").compute(client)); }),
             ContainsSubstring("changed.h5") && ContainsSubstring("the checksum does not match"));
}

TEST_CASE_METHOD(Sandbox, "NetCDF and HDF5 files read as in xarray and h5py, and those that disagree are named") {
  if (!has_python()) return;
  run_python("e2e/files/netcdf/netcdf_samples.py", {path("")});
  const weft::Client client = e2e::local_cluster(1, 4);
  std::mt19937 random{1};
  std::ifstream samples{path("samples")};
  int count = 0;
  for (std::string line; std::getline(samples, line); ++count) {
    CAPTURE(line);
    const Sample sample{line};
    wa::Block whole;
    const std::string error = error_from([&] { whole = sample.open().compute(client); });
    if (sample.outcome == "refused") {
      for (const std::string& words : sample.details) CHECK_THAT(error, ContainsSubstring(words));
      continue;
    }
    CHECK(error == "no error");
    CHECK(description_of(whole) == sample.details.at(0));
    const bool has_their_elements = bytes_of(whole) == e2e::read_file(sample.details.at(1));
    CHECK(has_their_elements);
    const auto open_with = [&](const wa::Shape& chunks) { return sample.open(chunks); };
    CHECK(has_same_random_part(client, open_with, whole, random));
  }
  CHECK(count > 120);
  check_damage(client, *this);

  const wa::Array rows = wa::from_netcdf(path("row-?.nc"), "v", {.concat_dim = "lat"});
  CHECK(rows.dims() == std::vector<std::string>{"lat", "time"});
  CHECK(rows.coord("lat").numbers() == std::vector{0.0, 1.0, 2.0});
  const wa::Array packed = wa::from_netcdf(path("encodings.nc"), "doubles", {.decode_cf = false});
  CHECK(packed.dtype() == wa::DType::int32);
  CHECK(packed.attrs().at("scale_factor").number() == 0.01);
  CHECK(wa::from_hdf5(path("encodings.nc"), "doubles").attrs() == packed.attrs());

  const wa::Array bytes = wa::from_netcdf(path("encodings.nc"), "unsigned", {.decode_cf = false});
  write(client, bytes, path("copy.nc"));
  CHECK(are_same(open(path("copy.nc")).compute(client), bytes.compute(client)));
  CHECK(wa::from_hdf5(path("encodings.nc"), "unsigned").attrs().empty());

  CHECK(wa::netcdf_attrs(path("encodings.nc"), "outer/inner") == wa::Attributes{{"depth", 2}});
  CHECK(wa::netcdf_attrs(path("NETCDF3_CLASSIC.nc")) == wa::Attributes{{"title", "odd"}});
  CHECK_THROWS_WITH(wa::netcdf_attrs(path("NETCDF3_CLASSIC.nc"), "outer"), ContainsSubstring("no group 'outer'"));
}

TEST_CASE_METHOD(Sandbox, "xarray finds its metadata in a NetCDF file of weft's, and its answer in the example's") {
  if (!has_python()) return;
  run_python("e2e/files/netcdf/round_trip.py", {"write", path("")});
  const weft::Client client = e2e::local_cluster(2, 1);
  const wa::Array x = wa::from_netcdf({path("tas-2000.nc"), path("tas-2001.nc")}, "tas", {.chunks = {25, 3, 2}});
  CHECK(x.dims() == std::vector<std::string>{"time", "lat", "lon"});
  CHECK(x.coord("time").times().back() == wa::DateTime{2001, 12, 26});
  x.to_netcdf(client, path("copy.nc"), {.variable = "tas", .global_attrs = {{"title", "A copy"}}});

  const std::array names{"bool", "int32", "int64", "float32", "float64"};
  for (std::size_t type = 0; type < names.size(); ++type) {
    const wa::Array numbers = wa::arange(7, {2}).astype(static_cast<wa::DType>(type));
    numbers.to_netcdf(client, path(names.at(type)) + ".nc", {.variable = "x"});
  }
  wa::arange(7).sum().to_netcdf(client, path("scalar.nc"), {.variable = "x"});
  wa::zeros({0, 3}).to_netcdf(client, path("empty.nc"), {.variable = "x", .dimensions = {"a", "b"}});
  int status = -1;
  ::waitpid(start_program({WEFT_CLIMATOLOGY, path("tas-*.nc"), "tas", path("anomaly.nc")}), &status, 0);
  CHECK(status == 0);
  run_python("e2e/files/netcdf/round_trip.py", {"check", path("")});
}

}  // namespace
}  // namespace files
