#pragma once

#include <cstdint>
#include <string>

#include "launch/slurm/request.hpp"

namespace weft::detail::slurm {

/// What the workers on each node of a job get. Extra directives that change the job are taken into account.
struct JobShape {
  int processes = 1;
  int threads_per_worker = 1;
  int gpus = 0;  ///< Of one node.
  int nodes = 1;
  /// Zero if the request gives no memory. The workers then detect their own.
  std::uint64_t memory_per_worker = 0;
  Duration walltime{};
  Duration drain_margin{};

  [[nodiscard]] int slots_per_node() const { return processes * threads_per_worker; }
  [[nodiscard]] int slots() const { return nodes * slots_per_node(); }
};

/// Throws Error, naming the flag at fault, if the request is invalid on any cluster. It ignores `worker_command`, so
/// that the command can be built from the result.
[[nodiscard]] JobShape job_shape(const JobRequest& request);

/// Lines that show how the request becomes Slurm's units and each worker's share. Throws as `job_shape` does.
[[nodiscard]] std::string describe_arithmetic(const JobRequest& request);

}  // namespace weft::detail::slurm
