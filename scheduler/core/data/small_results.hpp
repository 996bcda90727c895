#pragma once

#include <cstdint>

#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Bounds the memory that small results take in the scheduler. Above the budget, workers are told to keep all but the
/// smallest results, until the total has fallen to half of the budget.
class SmallResults {
 public:
  SmallResults(const CoreSettings& settings, Outbox& outbox, const WorkerSet& workers)
      : settings_{settings}, outbox_{outbox}, workers_{workers} {}

  void add(const Task& task) { bytes_ += task.payload.size(); }
  void remove(const Task& task) { bytes_ -= task.payload.size(); }
  /// Tells every worker if the limit on the size of a small result has changed.
  void update_limit();
  /// Tells a new worker the limit, unless it is the default.
  void send_limit(WorkerState& worker);

  /// Whether the scheduler would now keep a result of this size that is small by the default limit.
  [[nodiscard]] bool accepts(std::uint64_t size) const { return limit_ == small_value_limit || size <= limit_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  const CoreSettings& settings_;
  Outbox& outbox_;
  const WorkerSet& workers_;

  std::uint64_t bytes_ = 0;
  std::uint32_t limit_ = small_value_limit;
};

}  // namespace weft::detail::scheduler
