// Tests NetCDF files that weft both writes and reads: many of them, from many threads, and with bad arguments.

#include <fcntl.h>
#include <sys/file.h>

#include <cmath>
#include <limits>

#include "tests/e2e/files/support.hpp"
#include "tests/e2e/support/captured_errors.hpp"

namespace files {
namespace {

using e2e::Sandbox;

std::string error_from_opening(const wa::Paths& paths, const wa::FromNetcdfOptions& options = {}) {
  return error_from([&] { static_cast<void>(wa::from_netcdf(paths, "x", options)); });
}

long sum_of_file(const std::string& path) {
  return wa::from_netcdf(path, "x").sum().compute(weft::get_client()).item<long>();
}
WEFT_TASK(sum_of_file);

// tests/packaging runs this case on an installed weft.
TEST_CASE_METHOD(Sandbox, "a NetCDF file that another program has locked is read", "[installed]") {
  const weft::Client client = e2e::local_cluster(1, 1);
  write(client, wa::arange(5), path("x.nc"));
  const int locked = ::open(path("x.nc").c_str(), O_RDONLY | O_CLOEXEC);
  REQUIRE(::flock(locked, LOCK_EX) == 0);
  CHECK(are_same(open(path("x.nc")).compute(client), wa::arange(5).compute(client)));
  CHECK(std::getenv("HDF5_USE_FILE_LOCKING") == nullptr);  // NOLINT(concurrency-mt-unsafe)
  ::close(locked);
}

TEST_CASE_METHOD(Sandbox, "many NetCDF files are joined in the order of their numbers, and share chunks") {
  const weft::Client client = e2e::local_cluster(1, 2);
  for (int i = 0; i < 3; ++i) write(client, wa::arange(i + 1) + 10 * i, path("part" + std::to_string(i) + ".nc"));
  std::vector<long> expected;
  for (int i = 0; i < 300; ++i) {
    fs::create_symlink("part" + std::to_string(i % 3) + ".nc", path("day " + std::to_string(i) + ".nc"));
    for (int k = 0; k <= i % 3; ++k) expected.push_back(10 * (i % 3) + k);
  }
  const wa::Array x = open(path("day *.nc"));
  CHECK(x.chunks() == std::vector<wa::Shape>{{600}});
  CHECK(x.compute(client).values<long>() == expected);
  CHECK(x.rechunk({7}).compute(client).values<long>() == expected);

  fs::remove(path("day 299.nc"));
  CHECK(x.slice({{0, -3}}).max().compute(client).item<long>() == 22);
  CHECK_THAT(error_from([&] { static_cast<void>(x.compute(client)); }),
             ContainsSubstring("day 299.nc") && ContainsSubstring("does not see it"));
}

TEST_CASE_METHOD(Sandbox, "tasks on many threads open NetCDF files at once") {
  const weft::Client client = e2e::local_cluster(1, 8);
  write(client, wa::arange(100), path("x.nc"));
  std::vector<weft::Future<long>> sums(64);
  for (weft::Future<long>& sum : sums) sum = client.submit(sum_of_file, path("x.nc"));
  CHECK(client.gather(sums) == std::vector<long>(64, 4950));
}

TEST_CASE_METHOD(Sandbox, "NetCDF files whose times overlap are joined with a warning") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const wa::Coordinate time{"time", std::vector{0, 1}, {{"units", "days since 2000-01-01"}}};
  write(client, wa::arange(2).with_dims({"time"}).with_coord(time), path("x.nc"));
  const e2e::CapturedErrors errors{path("errors")};
  CHECK(wa::from_netcdf({path("x.nc"), path("x.nc")}, "x").size() == 4);
  CHECK_THAT(errors.text(), ContainsSubstring("x.nc' starts at 2000-01-01T00:00:00, but the file before it ends at"));
}

TEST_CASE_METHOD(Sandbox, "undecoded NetCDF files are joined only if the same attributes decode them") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const std::string a = path("a.nc"), b = path("b.nc");
  const wa::Array x = wa::arange(3);
  write(client, x.with_attrs({{"units", "K"}, {"actual_range", std::vector{0, 2}}}), a);
  const wa::Attributes packings{
      {"scale_factor", 0.5}, {"add_offset", 2.0}, {"_FillValue", 1}, {"missing_value", 1}, {"_Unsigned", "true"}};
  for (const auto& [name, value] : packings) {
    write(client, x.with_attrs({{name, value}}), b);
    const std::string error = error_from_opening({a, b}, {.decode_cf = false});
    CHECK_THAT(error, ContainsSubstring(a) && ContainsSubstring(b) && ContainsSubstring("its " + name) &&
                          ContainsSubstring("decode_cf = true"));
    CHECK_THROWS_WITH(wa::from_hdf5({a, b}, "x"), error);
    CHECK(wa::from_hdf5({b, b}, "x").attrs().at(name) == value);
    CHECK(error_from_opening({a, b}) == "no error");
  }
  write(client, x.with_attrs({{"scale_factor", 1.0}}), b);
  CHECK(wa::from_netcdf({a, b}, "x", {.decode_cf = false}).attrs() == wa::Attributes{{"units", "K"}});
  CHECK(wa::from_netcdf({a, b}, "x").attrs() == wa::Attributes{{"units", "K"}});
  CHECK(open(a).attrs().contains("actual_range"));
}

TEST_CASE_METHOD(Sandbox, "the moving grids of joined NetCDF files are read when they are used") {
  const weft::Client client = e2e::local_cluster(1, 1);
  // Each file's grid is small enough to be read at once, and the two together are not.
  for (const int step : {0, 1}) {
    const wa::Array x = wa::ones({1, 400, 400}) * step;
    const wa::Coordinate lat{"lat", {"time", "y", "x_"}, x.compute(client)};
    const wa::Array labelled = x.with_dims(lat.dims()).with_coord(lat).with_coord({"time", std::vector{step}});
    write(client, labelled, path(std::to_string(step) + ".nc"));
  }
  const wa::Array x = open(path("?.nc"));
  CHECK(are_same(x.coord("lat").values(), x.compute(client)));
  fs::remove(path("1.nc"));
  CHECK(x.coord("time").numbers() == std::vector{0.0, 1.0});
  CHECK_THAT(error_from([&] { static_cast<void>(x.coord("lat").values()); }), ContainsSubstring(path("1.nc")));
}

TEST_CASE_METHOD(Sandbox, "times in NetCDF whose fill value is NaT keep their nanoseconds") {
  const weft::Client client = e2e::local_cluster(1, 1);
  constexpr std::int64_t nat = std::numeric_limits<std::int64_t>::min(), late = 1'700'000'000'000'000'001;
  const auto read_back = [&](std::int64_t fill) {
    const wa::Attributes attrs{{"units", "nanoseconds since 1970-01-01"}, {"_FillValue", fill}};
    const wa::Coordinate time{"time", std::vector{late, fill}, attrs};
    write(client, wa::from_array(time.values()).with_dims({"time"}).with_attrs(attrs).with_coord(time), path("x.nc"));
    const wa::Array x = open(path("x.nc"));
    CHECK(are_same(x.compute(client), x.coord("time").values()));
    return x.compute(client);
  };
  CHECK(read_back(nat).values<std::int64_t>() == std::vector{late, nat});
  CHECK(std::isnan(read_back(nat + 2).values<double>()[1]));  // NetCDF's default fill value is not NaT.
}

TEST_CASE_METHOD(Sandbox, "the global attributes of a NetCDF file are read as they were written") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const wa::Attributes attrs{{"Conventions", "CF-1.8"}, {"realization", 3}, {"levels", std::vector{1.5, 2.0}}};
  wa::arange(3).to_netcdf(client, path("1.nc"), {.variable = "x", .global_attrs = attrs});
  write(client, wa::arange(3), path("2.nc"));
  CHECK(wa::netcdf_attrs(path("?.nc")) == attrs);
  CHECK(wa::netcdf_attrs(path("2.nc"), "/").empty());
  CHECK_THROWS_WITH(wa::netcdf_attrs(path("1.nc"), "x"), ContainsSubstring("1.nc': it has no group 'x'"));
  CHECK_THROWS_WITH(wa::netcdf_attrs(path("3.nc")), ContainsSubstring("3.nc': there is no such file"));
}

TEST_CASE_METHOD(Sandbox, "the name of a coordinate is refused for a NetCDF variable, and gets a warning in Zarr") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const wa::Coordinate bounds{"time_bnds", {"time", "bnds"}, wa::ones({2, 2}).compute(client)};
  const wa::Array x = wa::ones({2, 1})
                          .with_dims({"time", "lat"})
                          .with_coord(wa::Coordinate{"time", std::vector{0, 1}}.with_bounds(bounds))
                          .with_coord({"lat", std::vector{5.0}});
  const wa::Array series = x.slice({{0, 2}, 0});
  const e2e::CapturedErrors errors{path("errors")};
  series.to_netcdf(client, path("time.nc"), {.variable = "time"});
  series.to_zarr(client, path("series.zarr"), {.variable = "time"});
  CHECK(are_same(wa::from_netcdf(path("time.nc"), "time").compute(client), series.compute(client)));
  CHECK(errors.text().empty());

  for (const std::string name : {"time", "lat", "bnds"}) {
    const std::string cause = name == "bnds" ? "a dimension of the bounds 'time_bnds'" : "displaces the coordinate";
    CHECK_THROWS_WITH(x.to_netcdf(client, path("x.nc"), {.variable = name}),
                      ContainsSubstring("'" + name + "' cannot name") && ContainsSubstring(cause));
    x.to_zarr(client, path(name + ".zarr"), {.variable = name});
    CHECK_THAT(errors.text(), ContainsSubstring("'" + name + "' should not name") && ContainsSubstring(cause));
  }
  CHECK_THROWS_WITH(series.to_netcdf(client, path("x.nc"), {.variable = "lat"}), ContainsSubstring("displaces"));
  CHECK_FALSE(fs::exists(path("x.nc")));
}

TEST_CASE_METHOD(Sandbox, "texts are written to NetCDF as valid UTF-8") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const std::vector<std::string> given{"K\xf6ln", "K\u00f6ln"}, valid{"K\ufffdln", "K\u00f6ln"};
  const wa::Attributes attrs{{"one", given[0]}, {"both", given}}, valid_attrs{{"one", valid[0]}, {"both", valid}};
  const wa::Coordinate names = wa::Coordinate::from_texts("name", {"s"}, given, attrs);
  const wa::Array x = wa::arange(2).with_dims({"s"}).with_coord(names).with_attrs(attrs);
  x.to_netcdf(client, path("x.nc"), {.variable = "x", .global_attrs = attrs});
  const wa::Array stored = open(path("x.nc"));
  CHECK(stored.coord("name").texts() == valid);
  CHECK(stored.coord("name").attrs() == valid_attrs);
  CHECK(stored.attrs() == valid_attrs);
  CHECK(wa::netcdf_attrs(path("x.nc")) == valid_attrs);
}

TEST_CASE_METHOD(Sandbox, "what is no NetCDF file, or cannot be put in one, is refused with the cause") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const wa::Array x = wa::arange(3);
  write(client, x, path("x.nc"));
  write(client, x.sum(), path("sum.nc"));
  e2e::write_file(path("page.nc"), "<html>Not found</html>");
  e2e::write_file(path("empty.nc"), "");
  e2e::write_file(path("huge.nc"), std::string{"CDF\x01\0\0\0\0\0\0\0\x0a\x7f\xff\xff\xff", 16});
  e2e::write_file(path("half.nc"), e2e::read_file(path("x.nc")).substr(0, 200));
  e2e::write_file(path("start.nc"), e2e::read_file(path("x.nc")).substr(0, 3));
  const e2e::CapturedErrors errors{path("errors")};

  for (const char* url : {"http://127.0.0.1:1/x.nc", "[log]dap4://127.0.0.1:1/x", "file:///x*.nc#mode=nczarr"})
    CHECK_THAT(error_from_opening(url), ContainsSubstring("URL"));
  CHECK_THAT(error_from_opening(std::vector<std::string>{}), ContainsSubstring("is empty"));
  CHECK_THAT(error_from_opening({path("x.nc"), path("y.nc")}), ContainsSubstring("y.nc': there is no such file"));
  CHECK_THAT(error_from_opening(path("y*.nc")), ContainsSubstring("no file matches"));
  CHECK_THAT(error_from_opening(fs::path{path("")}), ContainsSubstring("a folder"));
  CHECK_THAT(error_from_opening(path("page.nc")), ContainsSubstring("starts with '<html>"));
  CHECK_THAT(error_from_opening(path("start.nc")), ContainsSubstring("starts with '\\x89HD'"));
  CHECK_THAT(error_from_opening(path("empty.nc")), ContainsSubstring("it is empty"));
  CHECK_THAT(error_from_opening(path("huge.nc")), ContainsSubstring("header is damaged"));
  CHECK_THAT(error_from_opening(path("half.nc")), ContainsSubstring("cut short"));
  CHECK_THAT(error_from_opening({path("sum.nc"), path("sum.nc")}), ContainsSubstring("no axis to join"));
  CHECK_THAT(error_from_opening(path("x.nc"), {.axis = 1}), ContainsSubstring("axis"));

  const auto error_of = [&](const wa::Array& array, const wa::ToNetcdfOptions& options) {
    return error_from([&] { array.to_netcdf(client, path("x.nc"), options); });
  };
  CHECK_THAT(error_of(x, {}), ContainsSubstring("needs a name"));
  CHECK_THAT(error_of(x, {.variable = "a/b"}), ContainsSubstring("cannot name a variable"));
  CHECK_THAT(error_of(x, {.variable = "x", .dimensions = {"a", "b"}}), ContainsSubstring("2 dimension names"));
  CHECK_THAT(error_of(wa::ones({2, 3}), {.variable = "x", .dimensions = {"a", "a"}}), ContainsSubstring("two lengths"));
  CHECK_THAT(error_of(x.with_attrs({{"a/b", 1}}), {.variable = "x"}), ContainsSubstring("the attribute 'a/b'"));
  CHECK(are_same(open(path("x.nc")).compute(client), x.compute(client)));
  CHECK(errors.text().empty());
}

}  // namespace
}  // namespace files
