#pragma once

#include <sys/types.h>

#include <vector>

namespace weft::detail {

/// A thread's CPU affinity mask, in ascending order. Zero is the calling thread. Empty if it cannot be read.
[[nodiscard]] std::vector<int> affinity_of(pid_t thread = 0);

/// The kernel drops the CPUs that the job does not own, and fails if that leaves none. On failure, errno says why.
bool set_affinity(const std::vector<int>& cpus, pid_t thread = 0);

}  // namespace weft::detail
