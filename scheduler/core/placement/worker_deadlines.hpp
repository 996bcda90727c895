#pragma once

#include <map>
#include <set>

#include "scheduler/core/peers/expected_workers.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"

namespace weft::detail::scheduler {

/// Keeps a task off the workers that will be ended before its `duration` is over. A duration is only an estimate, so
/// where too few workers with more time are present or to be expected, the task starts all the same.
class WorkerDeadlines {
 public:
  WorkerDeadlines(const Time& now, Outbox& outbox, const WorkerSet& workers, const ExpectedWorkers& expected)
      : now_{now}, outbox_{outbox}, workers_{workers}, expected_{expected} {}

  void begin_pass() { enough_time_.clear(); }
  [[nodiscard]] bool allows(const WorkerState& worker, const Task& task) {
    return worker.has_time_for(task.needs(), now_) || is_last_resort(worker, task);
  }
  /// Warns, once for each function, of a task that is placed with too little time.
  void on_placed(const WorkerState& worker, const Task& task);

 private:
  [[nodiscard]] bool is_last_resort(const WorkerState& worker, const Task& task);
  [[nodiscard]] bool would_replacement_help(const WorkerState& worker, const Task& task) const;
  [[nodiscard]] bool have_enough_time(const ResourceSet& needs) const;

  const Time& now_;
  Outbox& outbox_;
  const WorkerSet& workers_;
  const ExpectedWorkers& expected_;
  /// For this pass: the answers of `have_enough_time`.
  std::map<ResourceSet, bool> enough_time_;
  std::set<FunctionId> warned_;
};

}  // namespace weft::detail::scheduler
