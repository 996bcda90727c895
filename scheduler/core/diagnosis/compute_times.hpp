#pragma once

#include <map>
#include <utility>

#include "scheduler/core/diagnosis/slow_workers.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Adds up the time that each function has computed on each worker, into the function's record, and hands measurements
/// to SlowWorkers. It has two sources. A report brings the time of the tasks that it ends, which gives a true mean. A
/// heartbeat brings the worker's total, which includes the tasks that are still running or were cancelled.
class ComputeTimes {
 public:
  ComputeTimes(const Time& now, SlowWorkers& slow_workers) : now_{now}, slow_workers_{slow_workers} {}

  /// Counts a task that has ended with a result of its own. Its time follows in a row of counts.
  void on_result(PeerId worker, const FunctionRecord& function) { ++account(worker, function.id).unmeasured_tasks; }
  void on_counts(PeerId worker, FunctionRecord& function, const FunctionCounts& counts);
  void on_total(PeerId worker, FunctionRecord& function, Duration total);
  /// The worker's time stays in the functions' records.
  void remove(PeerId worker);

 private:
  using Key = std::pair<PeerId, FunctionId>;
  struct Account {
    double ended_seconds = 0;
    double seconds = 0;  ///< What the function's record has of this worker.
    // What has ended since the last measurement.
    Duration unmeasured_time{};
    std::uint64_t unmeasured_tasks = 0;
  };

  [[nodiscard]] Account& account(PeerId worker, FunctionId function) {
    if (const Key key{worker, function}; key != last_key_) last_account_ = &accounts_[last_key_ = key];
    return *last_account_;
  }
  static void raise_total(Account& account, FunctionRecord& function, double seconds);

  const Time& now_;
  SlowWorkers& slow_workers_;
  std::map<Key, Account> accounts_;
  // These save the lookup in a run of results of one function. The key is of no worker while there is no account.
  Key last_key_{};
  Account* last_account_ = nullptr;
};

}  // namespace weft::detail::scheduler
