#include "array/execution/matmul/blas_threads.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <string_view>
#include <utility>

#include "common/base/log.hpp"

namespace weft::detail::arrays {
namespace {

template <class Function>
void look_up(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name));
}

/// How many threads may be inside the library at once.
int max_callers_of(void* library) {
  const char* (*openblas_configuration)() = nullptr;
  look_up(library, "openblas_get_config", openblas_configuration);
  int callers = std::numeric_limits<int>::max();
  if (openblas_configuration == nullptr) return callers;
  const std::string_view configuration = openblas_configuration();
  // OpenBLAS without threads hands out its buffers without a lock, and two callers then get wrong products.
  if (configuration.find("SINGLE_THREADED") != std::string_view::npos)
    return configuration.find("USE_LOCKING") == std::string_view::npos ? 1 : 32;
  // With threads, it has buffers for a fixed number of them, and some versions end the process when those run out.
  constexpr std::string_view key = "MAX_THREADS=";
  if (const std::size_t found = configuration.find(key); found != std::string_view::npos)
    std::from_chars(configuration.data() + found + key.size(), configuration.data() + configuration.size(), callers);
  return std::max(callers, 1);
}

}  // namespace

int BlasThreads::Setting::exchange(int threads) const {
  if (get == nullptr || set == nullptr) return threads;
  const int before = get();
  if (before != threads) set(threads);
  return before;
}

BlasThreads::BlasThreads(void* library) : max_callers_{max_callers_of(library)} {
  look_up(library, "omp_get_max_threads", of_openmp_.get);
  look_up(library, "omp_set_num_threads", of_openmp_.set);
  look_up(library, "MKL_Set_Num_Threads_Local", exchange_of_mkl_);
  // OpenBLAS follows OpenMP's setting if it was built with OpenMP.
  constexpr int built_with_openmp = 2;
  int (*openblas_threading)() = nullptr;
  look_up(library, "openblas_get_parallel", openblas_threading);
  if (openblas_threading != nullptr && openblas_threading() == built_with_openmp) return;
  look_up(library, "openblas_get_num_threads", of_process_.get);
  look_up(library, "openblas_set_num_threads", of_process_.set);
}

void BlasThreads::run(const std::function<void()>& calls) {
  const int openmp_threads = of_openmp_.exchange(1);
  const int mkl_threads = exchange_of_mkl_ != nullptr ? exchange_of_mkl_(1) : 0;
  enter();
  calls();
  leave();
  if (exchange_of_mkl_ != nullptr) exchange_of_mkl_(mkl_threads);
  of_openmp_.exchange(openmp_threads);
}

void BlasThreads::enter() {
  std::unique_lock lock{mutex_};
  if (callers_ == max_callers_ && !std::exchange(has_warned_, true)) {
    log::warning(
        "this build of OpenBLAS is safe for only {} of the worker's threads at once, so matmul's tasks take turns. Set "
        "WEFT_BLAS to a build with threads, such as Debian's libopenblas0-pthread, or start more workers with fewer "
        "slots.",
        max_callers_);
  }
  caller_left_.wait(lock, [&] { return callers_ < max_callers_; });
  if (callers_++ == 0) threads_before_ = of_process_.exchange(1);
}

void BlasThreads::leave() {
  const std::lock_guard lock{mutex_};
  if (--callers_ == 0) of_process_.exchange(threads_before_);
  caller_left_.notify_one();
}

}  // namespace weft::detail::arrays
