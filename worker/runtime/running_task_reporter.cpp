#include "worker/runtime/running_task_reporter.hpp"

#include <wire.pb.h>

#include <utility>

namespace weft::detail::worker {
namespace {

// A little more than the interval of a busy worker's regular heartbeats, so that such a worker sends no extra ones.
constexpr Duration max_interval = std::chrono::milliseconds{1050};

}  // namespace

void RunningTaskReporter::on_tick() {
  if (!std::exchange(is_due_, true)) timer_.set(max_interval);
}

void RunningTaskReporter::fill(wire::Heartbeat& heartbeat, const RunningTasks& running) {
  for (const RunningTasks::Task& task : running.longest) {
    wire::RunningTask& row = *heartbeat.add_longest_running();
    row.set_function(task.function->name);
    row.set_call(task.call);
    row.set_age_ns(std::chrono::nanoseconds{task.age}.count());
    row.set_waiting(task.is_waiting);
  }
  for (const RunningTasks::FunctionTime& time : running.times) {
    wire::FunctionTime& row = *heartbeat.add_function_times();
    row.set_function(number(time.function));
    row.set_compute_time_ns(std::chrono::nanoseconds{time.compute_time}.count());
  }
  is_due_ = !running.is_idle;
  timer_.set(is_due_ ? Clock::now() + max_interval : never);
}

}  // namespace weft::detail::worker
