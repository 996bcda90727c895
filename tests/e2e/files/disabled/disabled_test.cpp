// Tests what a program sees of a weft that was built without WEFT_ARRAY_FORMATS.

#include <filesystem>

#include <weft/array.hpp>

#include "tests/e2e/support/e2e.hpp"

TEST_CASE_METHOD(e2e::Sandbox, "without the formats, each call for a file says how to rebuild, and arrays still work") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const weft::array::Array x = weft::array::arange(5, {2});
  const auto check_refused = [](const std::string& function, const auto& call) {
    CHECK_THROWS_AS(call(), weft::Error);
    CHECK_THROWS_WITH(call(), ContainsSubstring(function) && ContainsSubstring("-DWEFT_ARRAY_FORMATS=ON"));
  };
  check_refused("to_npy", [&] { x.to_npy(client, path("x")); });
  check_refused("to_zarr", [&] { x.to_zarr(client, path("x")); });
  check_refused("from_npy", [&] { return weft::array::from_npy(path("x")); });
  check_refused("from_zarr", [&] { return weft::array::from_zarr(path("x")); });
  check_refused("to_netcdf", [&] { x.to_netcdf(client, path("x"), {.variable = "x"}); });
  check_refused("from_netcdf", [&] { return weft::array::from_netcdf(path("x"), "x"); });
  check_refused("from_hdf5", [&] { return weft::array::from_hdf5(path("x"), "x"); });
  check_refused("netcdf_attrs", [&] { return weft::array::netcdf_attrs(path("x")); });
  CHECK(!std::filesystem::exists(path("x")));
  CHECK(x.sum().compute(client).item<std::int64_t>() == 10);
}
