#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "common/base/time.hpp"

namespace weft::detail::dashboard {

/// Decides when the dashboard takes a snapshot of the status. A response is never older than its request, all waiting
/// requests share the next snapshot, and snapshots take a bounded share of the time.
class SnapshotThrottle {
 public:
  /// Whether the latest snapshot is new enough for a request that arrived at this time.
  [[nodiscard]] bool is_fresh_for(Time arrived) const { return last_taken_ >= arrived; }

  /// Returns the earliest time for the next snapshot, or nothing if one has been requested already.
  [[nodiscard]] std::optional<Time> request() {
    return std::exchange(requested_, true) ? std::nullopt : std::optional{next_allowed_};
  }

  /// Records a snapshot that was taken at `taken` and whose JSON was complete at `finished`.
  void on_snapshot(Time taken, Time finished) {
    last_taken_ = taken;
    next_allowed_ = taken + std::clamp((finished - taken) * interval_per_cost, min_interval, max_interval);
    requested_ = false;
  }

 private:
  /// The interval between snapshots, as a multiple of the time that the last one took.
  static constexpr int interval_per_cost = 50;
  static constexpr Duration min_interval = std::chrono::milliseconds{10};
  /// A process that is suspended during a snapshot appears to have spent the whole suspension on it.
  static constexpr Duration max_interval = std::chrono::seconds{5};

  bool requested_ = false;
  Time last_taken_{};
  Time next_allowed_{};
};

}  // namespace weft::detail::dashboard
