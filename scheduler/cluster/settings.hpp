#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "common/base/time.hpp"

namespace weft::detail::scheduler {

/// The settings that the classes in scheduler/cluster share.
struct ClusterSettings {
  /// A member that is silent for this long is dropped, unless it is a client.
  Duration worker_ttl = std::chrono::seconds{30};
  /// The number of supervisors in a cluster of fixed size. Zero for a standing cluster, which anyone may join.
  std::size_t supervisors = 0;
  /// The Slurm job that the scheduler runs in.
  std::string job{};
  /// A random number from which run ids are derived. Supervisors outlive schedulers, so a plain count would repeat.
  std::uint64_t run_id_seed = 0;

  /// A cluster of fixed size is started by its client, with the client's own program.
  [[nodiscard]] bool has_fixed_size() const { return supervisors != 0; }
  /// In a local cluster, the client, the scheduler and the only supervisor are one process and write to one log.
  [[nodiscard]] bool is_local() const { return supervisors == 1; }
};

}  // namespace weft::detail::scheduler
