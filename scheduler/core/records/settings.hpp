#pragma once

#include <cstdint>

#include "common/base/time.hpp"

namespace weft::detail::scheduler {

/// The limits and budgets of the scheduler's core.
struct CoreSettings {
  /// How long a ready task waits for a worker that could run it before it fails.
  Duration no_workers_timeout = std::chrono::minutes{10};
  /// Bytes for the lineage of finished tasks, and for the values that only lineage keeps alive.
  std::uint64_t lineage_budget = std::uint64_t{128} << 20;
  /// Bytes of memory for large arguments and backups. The rest goes to disk, and at twice as much submitters must wait.
  std::uint64_t payload_budget = std::uint64_t{128} << 20;
  /// Bytes for the large values that draining workers leave in the scheduler when no other worker can take them.
  std::uint64_t evacuation_budget = std::uint64_t{1} << 30;
  /// Bytes for the small results in the scheduler. Above this budget, workers keep all but the smallest results.
  std::uint64_t result_budget = std::uint64_t{256} << 20;
  /// A value of at least this size affects the order of tasks. One of 16 times this size is broadcast in a tree.
  std::uint64_t large_value_bytes = std::uint64_t{256} << 10;
  /// A pass places at most this many tasks and takes at most this many steps of the backlog, in a few milliseconds.
  std::size_t steps_per_pass = 8192;
  bool checkpointing = false;
  /// With more tasks than this, finished ones are kept in a compact form.
  std::size_t min_tasks_to_compact = 16'384;
};

}  // namespace weft::detail::scheduler
