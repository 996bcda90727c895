#include "scheduler/core/diagnosis/compute_times.hpp"

namespace weft::detail::scheduler {
namespace {

// Shorter tasks are measured in batches of this much time.
constexpr Duration min_measured_time = std::chrono::milliseconds{10};

}  // namespace

void ComputeTimes::on_counts(PeerId worker, FunctionRecord& function, const FunctionCounts& counts) {
  Account& own = account(worker, function.id);
  function.ended_seconds += to_seconds(counts.compute_time);
  own.ended_seconds += to_seconds(counts.compute_time);
  raise_total(own, function, own.ended_seconds);

  own.unmeasured_tasks += counts.finished + counts.failed;
  own.unmeasured_time += counts.compute_time;
  if (own.unmeasured_time < min_measured_time) return;
  // Time without a task is that of a try which will be repeated.
  if (own.unmeasured_tasks != 0)
    slow_workers_.add_measurement(worker, function.id, own.unmeasured_time, own.unmeasured_tasks, now_);
  own.unmeasured_time = {};
  own.unmeasured_tasks = 0;
}

void ComputeTimes::on_total(PeerId worker, FunctionRecord& function, Duration total) {
  raise_total(account(worker, function.id), function, to_seconds(total));
}

// Both sources give a lower bound of the same total, so the larger one counts.
void ComputeTimes::raise_total(Account& account, FunctionRecord& function, double seconds) {
  if (seconds > account.seconds) function.seconds += seconds - std::exchange(account.seconds, seconds);
}

void ComputeTimes::remove(PeerId worker) {
  auto entry = accounts_.lower_bound({worker, FunctionId{}});
  while (entry != accounts_.end() && entry->first.first == worker) entry = accounts_.erase(entry);
  last_key_ = {};
  slow_workers_.remove(worker);
}

}  // namespace weft::detail::scheduler
