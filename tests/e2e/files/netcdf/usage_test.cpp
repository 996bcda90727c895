// Tests NetCDF files that weft both writes and reads: many of them, from many threads, and with bad arguments.

#include <fcntl.h>
#include <sys/file.h>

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

TEST_CASE_METHOD(Sandbox, "what is no NetCDF file, or cannot be put in one, is refused with the cause") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const wa::Array x = wa::arange(3);
  write(client, x, path("x.nc"));
  write(client, x.sum(), path("sum.nc"));
  e2e::write_file(path("page.nc"), "<html>Not found</html>");
  e2e::write_file(path("empty.nc"), "");
  e2e::write_file(path("huge.nc"), std::string{"CDF\x01\0\0\0\0\0\0\0\x0a\x7f\xff\xff\xff", 16});
  e2e::write_file(path("half.nc"), e2e::read_file(path("x.nc")).substr(0, 200));
  const e2e::CapturedErrors errors{path("errors")};

  for (const char* url : {"http://127.0.0.1:1/x.nc", "[log]dap4://127.0.0.1:1/x", "file:///x*.nc#mode=nczarr"})
    CHECK_THAT(error_from_opening(url), ContainsSubstring("URL"));
  CHECK_THAT(error_from_opening(std::vector<std::string>{}), ContainsSubstring("is empty"));
  CHECK_THAT(error_from_opening({path("x.nc"), path("y.nc")}), ContainsSubstring("y.nc': there is no such file"));
  CHECK_THAT(error_from_opening(path("y*.nc")), ContainsSubstring("no file matches"));
  CHECK_THAT(error_from_opening(fs::path{path("")}), ContainsSubstring("a folder"));
  CHECK_THAT(error_from_opening(path("page.nc")), ContainsSubstring("starts with '<html>"));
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
