// The `matmul` workload: multiplies two N x N matrices of float64, and compares that with the BLAS alone on the same
// cores.

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <weft/array.hpp>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

namespace wa = weft::array;

constexpr int repetitions = 3;

/// The seconds that the BLAS takes on `threads` threads to multiply `rows` rows by an N x N matrix, in memory that has
/// been touched.
double time_blas(int rows, int n, int threads) {
  const char* const given = std::getenv("WEFT_BLAS");
  void* const library = ::dlopen(given != nullptr ? given : "libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw weft::Error{std::string{"matmul needs OpenBLAS, or WEFT_BLAS: "} + ::dlerror()};
  using Gemm =
      void (*)(const char*, const char*, const int*, const int*, const int*, const double*, const double*, const int*,
               const double*, const int*, const double*, double*, const int*, std::size_t, std::size_t);
  const auto gemm = reinterpret_cast<Gemm>(::dlsym(library, "dgemm_"));
  if (gemm == nullptr) throw weft::Error{"the library in WEFT_BLAS has no dgemm_"};
  if (const auto set_threads = reinterpret_cast<void (*)(int)>(::dlsym(library, "openblas_set_num_threads")))
    set_threads(threads);

  const auto side = static_cast<std::size_t>(n);
  const std::vector<double> left(rows * side, 0.5), right(side * side, 0.25);
  std::vector<double> result(rows * side);
  const double one = 1, zero = 0, start = now();
  gemm("N", "N", &n, &rows, &n, &one, right.data(), &n, left.data(), &n, &zero, result.data(), &n, 1, 1);
  return now() - start;
}
WEFT_TASK(time_blas);

/// The faster of two ways: the library's own threads, and one call on each worker's core for its share of the rows.
double time_blas_alone(const weft::Client& client, int n) {
  std::vector<weft::Future<double>> shares;
  for (const weft::WorkerInfo& worker : client.workers())
    shares.push_back(client.with({.workers = {worker.name}}).submit(time_blas, (n + slots - 1) / slots, n, 1));
  double slowest = 0;
  for (const weft::Future<double>& share : shares) slowest = std::max(slowest, share.get());
  return std::min(slowest, time_blas(n, n, slots));
}

Result matmul(const Run& run) {
  const long n = run.size;
  const wa::Shape chunks{(n + 3) / 4, -1};  // What weft chooses for N = 4,096.
  const wa::Array a = wa::random({n, n}, chunks, 1).persist(run.client);
  const wa::Array b = wa::random({n, n}, chunks, 2).persist(run.client);
  const wa::Array row_sums = wa::from_array((a * b.sum({1})).sum({1}).compute(run.client));

  double seconds = HUGE_VAL, blas_seconds = HUGE_VAL, error = 0;
  long tasks = 0;
  for (int i = 0; i < repetitions; ++i) {
    const double start = now();
    const wa::Array product = wa::matmul(a, b);
    const std::vector<weft::Future<wa::Block>> futures = product.to_futures(run.client);
    for (const weft::Future<wa::Block>& future : futures) future.wait();
    seconds = std::min(seconds, now() - start);
    tasks = std::ssize(futures);
    const wa::Array sums = wa::from_futures(futures, product.chunks(), product.dtype()).sum({1});
    error += abs(sums / row_sums - 1).max().compute(run.client).item<double>();
    blas_seconds = std::min(blas_seconds, time_blas_alone(run.client, static_cast<int>(n)));
  }
  const double gigaflop = 2e-9 * std::pow(static_cast<double>(n), 3);
  return {
      tasks,     seconds,       gigaflop / seconds,
      "GFLOP/s", error < 1e-11, {{"blas_rate", gigaflop / blas_seconds}, {"share_of_blas", blas_seconds / seconds}}};
}

const Registration registration{Workload{"matmul", 4096, matmul}};

}  // namespace
}  // namespace bench
