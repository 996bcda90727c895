#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "scheduler/dashboard/history/recent_workers.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::scheduler {

/// What the status says about a worker beyond its present process: what earlier ones of its name did, and why a worker
/// that has left did so.
class WorkerHistory {
 public:
  static constexpr std::size_t max_listed_departures = 100;

  /// The sums over the processes of one worker that have ended.
  struct Totals {
    std::uint64_t finished = 0;
    std::uint32_t restarts = 0;  ///< A process that was drained, or stopped for a new run, does not count.
  };

  struct Departure {
    double at = 0;  ///< Seconds since the scheduler started.
    std::string host;
    std::string reason;          ///< Completes "worker NAME ...".
    std::uint64_t finished = 0;  ///< By the process that has ended.
    bool planned = false;        ///< It was drained, or stopped for a new run.
  };

  void on_join(const std::string& worker);
  void on_exit(const std::string& worker, Departure departure);

  /// For a worker that is in the cluster.
  [[nodiscard]] Totals totals_of(const std::string& worker) const;
  /// Adds `worker_joins`, `departed_workers` and `departed_workers_unlisted`.
  void describe(dashboard::Json& status) const;

 private:
  struct Departed {
    Totals totals;
    Departure departure;
  };

  absl::flat_hash_map<std::string, Totals> returned_;  // The workers in the cluster that have left it before.
  dashboard::RecentWorkers<Departed> departed_;
  std::uint64_t departed_count_ = 0;  // Including those that `departed_` has forgotten.
  std::uint64_t joins_ = 0;
};

}  // namespace weft::detail::scheduler
