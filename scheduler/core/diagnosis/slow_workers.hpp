#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <optional>

#include "common/base/ids.hpp"
#include "common/base/time.hpp"

namespace weft::detail::scheduler {

/// Finds the workers that take longer than their peers for the same functions. No scheduling decision depends on it.
///
/// Each measurement is compared with those that other workers have made of the same function at about the same time. It
/// raises its worker's score by one if it is clearly above their upper quartile, and otherwise lowers it by one. On a
/// worker like the others it rises at most one time in four, however the tasks vary, and one long input counts once.
class SlowWorkers {
 public:
  /// The worker's last `task_count` tasks of the function have computed for `time` in all.
  void add_measurement(PeerId worker, FunctionId function, Duration time, std::uint64_t task_count, Time now);
  void remove(PeerId worker) { scores_.erase(worker); }

  /// How many times as long as its peers the worker has lately taken, if it counts as slow.
  [[nodiscard]] std::optional<double> slowdown(PeerId worker) const;

 private:
  struct Measurement {
    PeerId worker;
    Time at;
    double seconds;  ///< For one task.
  };
  struct Score {
    int points = 0;
    Time since{};          ///< When the points last rose from zero.
    double log_ratio = 0;  ///< A moving average of the logarithm of its times over the medians of its peers.
    bool is_slow = false;
  };

  absl::flat_hash_map<FunctionId, std::deque<Measurement>> recent_;  // Oldest first.
  absl::flat_hash_map<PeerId, Score> scores_;                        // Only those above zero.
};

}  // namespace weft::detail::scheduler
