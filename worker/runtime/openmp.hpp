#pragma once

#include <cstdint>

namespace weft::detail {

/// Looks for an OpenMP runtime in the program, since libweft links none. Call it on a worker's main thread, before any
/// task runs.
void find_openmp();

/// Gives the parallel regions that this thread starts one thread for each of a task's slots, until the end of the
/// scope. OMP_NUM_THREADS comes first, and so does a call of omp_set_num_threads before `weft::init`.
class OpenMpScope {
 public:
  explicit OpenMpScope(std::uint32_t slots);
  OpenMpScope(const OpenMpScope&) = delete;
  OpenMpScope& operator=(const OpenMpScope&) = delete;
  ~OpenMpScope();

 private:
  int before_ = 0;  // A task may run on the thread of its waiting parent.
};

}  // namespace weft::detail
