#pragma once

#include <cstdint>

#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// Measures for how long each task computes: its own code runs, and it has not seceded. Its waits and the children that
/// run on its thread are not part of that.
///
/// A *switch* is a change of the computing task that needs no other thread: a child starts or ends inline, or a task
/// secedes or rejoins. Reading the clock at each would slow tiny tasks down. So while switches are frequent, a thread
/// that switches is *sampled*: each tick charges the time since the last one to the task that is on top just then.
/// All other times are exact.
class ComputeTimer {
 public:
  /// Sampling begins once the switches exceed this rate by `burst` in all, and ends when the rate has made up for that.
  static constexpr std::int64_t switches_per_millisecond = 32;
  static constexpr std::int64_t burst = 2048;

  explicit ComputeTimer(const Context& context) : context_{context} {}

  /// Call this after any change of the thread's state, slots or top task that is not a switch. It ends the sampling of
  /// the thread.
  void on_change(TaskThread& thread, Time now);
  /// Call this after a switch.
  void on_switch(TaskThread& thread) {
    ++switches_;
    if (!thread.timing.is_sampled) time_switch(thread);
  }
  /// Call this once the task has left its thread, and that change has been told. A cancelled task is left out of the
  /// time of ended tasks, since it would distort their mean.
  static void on_ended(LocalTask& task) {
    if (!task.stopped() || task.stop_reason->kind != Failure::Kind::cancelled)
      task.stats->counts.compute_time += task.compute_time;
  }
  /// Samples the threads that hold slots. No other thread is ever sampled.
  void tick(const List<TaskThread>& holders);
  /// Charges the time up to `now`, for a task that has been computing without any change.
  static void catch_up(TaskThread& thread, Time now);

 private:
  void time_switch(TaskThread& thread);
  void take_samples(const List<TaskThread>& holders);

  const Context& context_;
  std::int64_t switches_ = 0;  // Those that the allowed rate has not made up for yet.
  bool is_sampling_ = false;
  Time last_tick_{};
  // The time between the last samples of threads and the ends of their sampling. It goes to the first samples of other
  // threads, which cover less than a tick, so that all samples have the same weight on average.
  Duration unassigned_{};
  FunctionStats* last_sampled_ = nullptr;  // Gets what is still unassigned when sampling ends.
};

}  // namespace weft::detail::worker
