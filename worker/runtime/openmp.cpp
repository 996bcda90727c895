#include "worker/runtime/openmp.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include "common/os/limits.hpp"
#include "common/os/process.hpp"

namespace weft::detail::worker {
namespace {

int (*get_max_threads)() = nullptr;
void (*set_num_threads)(int) = nullptr;   // Null if there is no OpenMP.
std::atomic<int> configured_threads = 0;  // Zero unless the user has set the number of threads.

}  // namespace

void find_openmp() {
  get_max_threads = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
  if (get_max_threads == nullptr) return;
  set_num_threads = reinterpret_cast<void (*)(int)>(::dlsym(RTLD_DEFAULT, "omp_set_num_threads"));

  // omp_set_num_threads affects only the thread that calls it, so a new thread shows whether the program has done so.
  const int on_main_thread = get_max_threads();
  int on_new_thread = 0;
  start_thread("weft-openmp", [&] { on_new_thread = get_max_threads(); }).join();
  configured_threads = environment_variable("OMP_NUM_THREADS") || on_main_thread != on_new_thread ? on_main_thread : 0;
}

OpenMpScope::OpenMpScope(std::uint32_t slots, bool is_setup) {
  if (set_num_threads == nullptr) return;
  before_ = get_max_threads();
  // A setup has no slots. It keeps OpenMP's default, so that a call of omp_set_num_threads(1) shows as a change.
  const int unconfigured = is_setup ? before_ : static_cast<int>(std::max(slots, 1U));
  const int configured = configured_threads;
  set_num_threads(configured != 0 ? configured : unconfigured);
  if (is_setup) at_start_of_setup_ = get_max_threads();
}

OpenMpScope::~OpenMpScope() {
  if (at_start_of_setup_ != 0 && get_max_threads() != at_start_of_setup_) configured_threads = get_max_threads();
  if (before_ != 0) set_num_threads(before_);
}

}  // namespace weft::detail::worker
