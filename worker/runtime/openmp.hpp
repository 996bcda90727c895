#pragma once

#include <cstdint>

namespace weft::detail::worker {

/// Looks for an OpenMP runtime in the program, since libweft links none. Call it on a worker's main thread, before any
/// task runs.
void find_openmp();

/// Gives the parallel regions that this thread starts one thread for each of a task's slots, until the end of the
/// scope. OMP_NUM_THREADS takes precedence, and so does a call of omp_set_num_threads before `weft::init` or in a
/// setup.
class OpenMpScope {
 public:
  OpenMpScope(std::uint32_t slots, bool is_setup);
  OpenMpScope(const OpenMpScope&) = delete;
  OpenMpScope& operator=(const OpenMpScope&) = delete;
  ~OpenMpScope();

 private:
  int before_ = 0;  // The earlier setting, which is restored because a task may run on its waiting parent's thread.
  int at_start_of_setup_ = 0;  // Zero unless the task is a setup.
};

}  // namespace weft::detail::worker
