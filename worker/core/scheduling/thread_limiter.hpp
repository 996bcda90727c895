#pragma once

#include <cstddef>
#include <optional>

#include "worker/core/scheduling/slot_scheduler.hpp"
#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/task_table.hpp"

namespace weft::detail::worker {

/// Keeps a worker's threads few when many nested tasks wait. Each waiting task keeps a thread, so once many are parked
/// the worker is *saturated*, and holds back the ready tasks that would probably wait too:
///
/// - A task of a function that has parked threads waits, without a thread, for the futures among its arguments and for
///   the children of its earlier try.
/// - If that function's threads wait for other things, its tasks start only once they are *needed*, which means that a
///   waiting task lacks them next, here or on another worker.
///
/// Tasks can also depend on each other in ways that weft cannot see. And a root may have nothing to do with those that
/// wait. So while a worker holds either kind back and idles, it allows itself one more thread at a time.
class ThreadLimiter {
 public:
  ThreadLimiter(const Context& context, TaskTable& tasks, SlotScheduler& slots)
      : context_{context}, tasks_{tasks}, slots_{slots}, limit_{context.settings.max_waiting} {}

  [[nodiscard]] bool is_saturated() const { return slots_.parked_count() >= limit_; }
  [[nodiscard]] bool has_held() const { return !unneeded_.empty() || !awaiting_.empty(); }
  [[nodiscard]] bool holds(const LocalTask& task) const { return task.list == &unneeded_ || task.list == &awaiting_; }

  /// Takes a ready task out of its queue, if it is to be held back. The worker must be saturated.
  [[nodiscard]] bool hold(LocalTask& task);
  /// The system has refused a thread for this ready task. Returns whether it is held back until there is one.
  [[nodiscard]] bool hold_for_lack_of_threads(LocalTask& task);
  /// Puts a held task back into the ready queue.
  void release(LocalTask& task);
  /// The same, for the task that is most likely to help. There must be one.
  void release_next();
  /// Visits held tasks, from the last to be released to the first, while `visit` returns true.
  template <class Visit>
  void visit_backwards(Visit visit) const {
    for (const List<LocalTask>* held : {&awaiting_, &unneeded_}) {
      for (LocalTask* task = held->back(); task != nullptr; task = held->before(*task)) {
        if (!visit(*task)) return;
      }
    }
  }

  /// Marks the future's task as needed, and in turn the first task that it lacks. The scheduler is told of a task that
  /// is elsewhere.
  void need(FutureState* future);
  /// Marks the next task that a needed task lacks. Call this when its subscriptions have changed.
  void need_next(LocalTask& task) {
    if (task.needed) need(next_missing(task));
  }
  /// Puts a task whose subscription has fired, but which lacks other futures, back to wait.
  void continue_waiting(LocalTask& task);

  /// Allows one more thread if the worker has idled for long enough.
  void tick(Time now);
  [[nodiscard]] Time next_deadline() const { return idle_since_ ? *idle_since_ + growth_interval() : never; }

 private:
  [[nodiscard]] bool await_futures(LocalTask& task);
  [[nodiscard]] FutureState* next_missing(LocalTask& task);
  [[nodiscard]] Duration growth_interval() const;

  const Context& context_;
  TaskTable& tasks_;
  SlotScheduler& slots_;

  List<LocalTask> unneeded_;  // Held until they are needed.
  List<LocalTask> awaiting_;  // Held until the futures in their `watchers` have settled.
  std::size_t limit_;
  std::size_t budget_ = context_.settings.thread_budget;
  std::optional<Time> idle_since_;  // Since when the saturated worker has had free slots and nothing to start.
  bool has_warned_ = false;
};

}  // namespace weft::detail::worker
