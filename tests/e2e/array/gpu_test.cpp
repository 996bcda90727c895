// Cases for a real GPU, which are skipped without one. CTest also runs them on fake GPUs, where the interpreter runs on
// the host. cuda/ has the cases for compiled kernels on fake GPUs.

#include <csignal>

#include "tests/e2e/array/cuda/kernel_status.hpp"
#include "tests/e2e/array/cuda/layouts.hpp"
#include "tests/e2e/array/expressions.hpp"
#include "tests/e2e/array/numpy/generator.hpp"
#include "tests/e2e/array/support.hpp"
#include "tests/support/python.hpp"
#include "tests/support/skip.hpp"

namespace {

std::optional<weft::Client> cluster_with_gpus(const weft::Options& options = {.gpus = "auto"}) {
  weft::Client client = e2e::start(options);
  if (client.scheduler_info().find("\"uuid\"") != std::string::npos) return client;
  skip_without_gpu();
  return std::nullopt;
}

}  // namespace

TEST_CASE("arrays use the GPUs that there are, unless told not to", "[gpu]") {
  if (!cluster_with_gpus()) return;
  const std::optional<weft::Client> client = e2e::start({.nworkers = 2, .gpus = "0"});
  const Array x = sqrt(random({1000}, {}, 1));
  CHECK(is_on_gpu(x.compute(*client)));
  CHECK(!is_on_gpu(x.compute(client->with({.gpus = 0}))));
  CHECK(!is_on_gpu(x.compute(e2e::on(*client, "worker-1"))));
  // The task holds the only GPU, so the chunks that it computes must not wait for a GPU.
  const auto nested = [] { return (arange(100, {7}) + 1).sum().compute(weft::get_client()).item<long>(); };
  CHECK(client->with({.gpus = 1}).submit(nested).get() == 5050);
}

TEST_CASE("a computation that starts before any worker has joined still finds the GPU", "[gpu]") {
  if (!cluster_with_gpus()) return;
  const weft::Client client = e2e::start({.nworkers = 1, .gpus = "0"});
  const weft::WorkerInfo first = client.workers().at(0);
  e2e::send_signal(first.pid, SIGKILL);
  e2e::wait_until("the worker is gone", [&] { return e2e::worker_pid(client, first.name) != first.pid; });
  CHECK(is_on_gpu(sqrt(random({1000}, {}, 1)).compute(client)));
}

TEST_CASE("on a GPU, random expressions agree with a reference implementation", "[gpu]") {
  const std::optional<weft::Client> client = cluster_with_gpus();
  if (!client) return;
  for (unsigned seed = 1000; seed < 1012; ++seed) REQUIRE_NOTHROW(check_random_expressions(*client, seed));
}

// This case has a tag of its own, since the bundle that runs the others on another machine has no NumPy.
TEST_CASE("on a GPU, random expressions agree with NumPy and xarray", "[gpu-numpy]") {
  const std::optional<weft::Client> client = cluster_with_gpus();
  if (!client || !has_python()) return;
  REQUIRE_NOTHROW(numpy::check_seeds(*client, 1'000'000, numpy::seed_count(5)));
}

TEST_CASE("a GPU gives the CPU's results", "[gpu]") {
  const std::optional<weft::Client> client = cluster_with_gpus();
  if (!client) return;
  const Array x = random({60, 500, 10}, {25, 300, 5}, 1), y = random(x.shape(), {60, 200, 10}, 2);
  CHECK(gpu_mismatch(*client, x * y + x / 3, 0) == no_mismatch);
  CHECK(gpu_mismatch(*client, (arcsin(x) + arccos(y)).sum({1, 2}), 4) == no_mismatch);
  CHECK(gpu_mismatch(*client, x.persist(*client).var({0, 1}), 100) == no_mismatch);
  CHECK(gpu_mismatch(*client, random({700'000}, {}, 3).sum(), 1) ==
        no_mismatch);  // The interpreter needs three rounds to merge this sum.

  for (const DType dtype : {DType::float32, DType::float64}) {
    const Array v = (row({0.0, 0.3, -0.9, 1.0, 2.5, -40.0, 1e4, 1e30, inf, -inf, not_a_number}, 11)).astype(dtype);
    const Array w = v.slice({{}, Slice::newaxis()});
    for (const Array& z :
         {cbrt(v), exp(v),     exp2(v),    expm1(v),   log(v),      log2(v),       log10(v),   log1p(v),
          sin(v),  cos(v),     tan(v),     arcsin(v),  arccos(v),   arctan(v),     sinh(v),    cosh(v),
          tanh(v), arcsinh(v), arccosh(v), arctanh(v), power(v, w), arctan2(v, w), hypot(v, w)})
      CHECK(gpu_mismatch(*client, z, 10) == no_mismatch);
    for (const Array& z : {sqrt(v), rint(v), ceil(v), trunc(v), sign(v), -v, v % w, floor_divide(v, w), minimum(v, w),
                           v.astype(DType::int32), v.astype(DType::int64), v == w})
      CHECK(gpu_mismatch(*client, z, 0) == no_mismatch);
  }
}

TEST_CASE("on a GPU, every loop of the kernels gives the CPU's results", "[gpu]") {
  const std::optional<weft::Client> client = cluster_with_gpus();
  if (!client) return;
  for (const auto check :
       {check_row_layouts, check_column_layouts, check_tile_layouts, check_every_reduction, check_every_operation})
    check(*client);
  // The results alone prove nothing: the interpreter would have replaced a kernel that failed its check.
  CHECK(kernel_status(*client)["problem"].get<std::string>().empty());
}

TEST_CASE("what the kernel cannot do runs on the CPU", "[gpu]") {
  const std::optional<weft::Client> client = cluster_with_gpus();
  if (!client) return;
  const weft::Client on_gpus = client->with({.gpus = 1});
  CHECK_THROWS_WITH(power(arange(3), arange(3) - 1).compute(on_gpus), ContainsSubstring("negative integer power"));
  CHECK(mismatch(on_gpus, ones({2, 2, 2, 2, 2, 2, 2}).transpose().sum(), {128.0}) == no_mismatch);

  std::vector<Array> terms;  // Each term is used twice, far apart, so all of them need registers at once.
  Array total = arange(2);
  for (int i = 0; i < 40; ++i) total = total + terms.emplace_back(arange(2) + i);
  for (const Array& term : terms) total = total - term;
  CHECK(mismatch(on_gpus, total, {0L, 1L}) == no_mismatch);
}

TEST_CASE("persisted chunks may exceed the GPU's limit", "[gpu]") {
  const std::optional<weft::Client> client = cluster_with_gpus({.gpus = "auto", .device_memory_limit = "2MiB"});
  if (!client) return;
  const Array x = random({8, 100'000}, {1, -1}, 1);
  const Array doubled = (x * 2).persist(*client).map_blocks([](Block block) {
    block.data<double>()[0] += 1;
    return block;
  });
  CHECK(mismatch(*client, rint(doubled - 2 * x).sum(), {8.0}) == no_mismatch);
}
