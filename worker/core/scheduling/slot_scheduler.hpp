#pragma once

#include <algorithm>
#include <utility>

#include "common/containers/ready_queue.hpp"
#include "worker/core/reporting/compute_timer.hpp"
#include "worker/core/reporting/reporter.hpp"
#include "worker/core/scheduling/gpu_queue.hpp"
#include "worker/core/scheduling/timeouts.hpp"
#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/spill_buffer.hpp"
#include "worker/core/tasks/task_table.hpp"

namespace weft::detail::worker {

/// Hands a worker's slots to its task threads, and queues the tasks and threads that wait for slots. A slot is the
/// right to compute. Tasks that resume go first, then the most deeply nested, then new root tasks.
class SlotScheduler {
 public:
  SlotScheduler(const Context& context, TaskTable& tasks, SpillBuffer& buffer, Reporter& reporter, Timeouts& timeouts,
                GpuQueue& gpu)
      : context_{context},
        tasks_{tasks},
        buffer_{buffer},
        reporter_{reporter},
        timeouts_{timeouts},
        gpu_{gpu},
        free_slots_{context.settings.slots} {}

  // The ready queue.

  void enqueue(LocalTask& task) {
    task.stage = LocalTask::Stage::ready;
    ready_.push(task);
    wide_ += task.cpus > 1;
    stealable_ += !task.pinned;
    stealable_nested_ += !task.pinned && task.level >= level::nested;
  }
  void dequeue(LocalTask& task) {
    ready_.erase(task);
    wide_ -= task.cpus > 1;
    stealable_ -= !task.pinned;
    stealable_nested_ -= !task.pinned && task.level >= level::nested;
  }
  [[nodiscard]] const ReadyQueue<LocalTask>& ready() const { return ready_; }
  /// The ready task that is to start next, or null.
  [[nodiscard]] LocalTask* next_ready() const { return ready_.top(!takes_roots()); }
  /// Whether the next task needs several slots, which no child may then take by running inline.
  [[nodiscard]] bool is_next_wide() const { return wide_ != 0 && next_ready() != nullptr && next_ready()->cpus > 1; }
  /// The number of ready tasks that another worker could run.
  [[nodiscard]] std::uint32_t stealable(bool nested_only) const { return nested_only ? stealable_nested_ : stealable_; }
  /// Whether root tasks may start. They may not while the worker drains, or has too many threads.
  [[nodiscard]] bool takes_roots() const {
    return !draining_ && parked_ < max_parked_ && busy_threads_ < context_.settings.max_threads;
  }
  /// Lets roots start while fewer threads than this are parked, until their number is back under the usual limit.
  void allow_roots_below(std::size_t parked) { max_parked_ = std::max(max_parked_, parked); }
  void drain() { draining_ = true; }
  [[nodiscard]] bool draining() const { return draining_; }

  // Starting and ending tasks.

  /// Wakes the threads that can continue. Returns false if one still lacks slots, in which case no task may start.
  [[nodiscard]] bool resume_threads() {
    return (woken_.empty() && resuming_.empty() && !gpu_.has_reclaimers()) || resume_queued_threads();
  }
  /// The thread of the task's parent, if that is parked until this task ends and can run it. Otherwise null.
  [[nodiscard]] static TaskThread* waiting_parent_thread(const LocalTask& task) {
    const LocalTask* parent = task.parent;
    if (parent == nullptr || parent->stage != LocalTask::Stage::running) return nullptr;
    TaskThread* thread = parent->thread;
    const bool can_run =
        thread->runnable == task.future && thread->top == parent && task.cpus == 1 && parent->cpus == 1;
    return can_run ? thread : nullptr;
  }
  /// Starts the task on its `waiting_parent_thread`, or else on an idle or new one. Its slots must be free. Returns
  /// false if there is no thread to be had.
  [[nodiscard]] bool start(LocalTask& task);
  /// Starts a ready child on top of its parent. Returns false if the thread has no slot and cannot take one.
  [[nodiscard]] bool start_inline(TaskThread& thread, LocalTask& child);
  /// Pops a child that ran inline. Its parent continues as soon as it has slots.
  void finish_inline(TaskThread& thread);
  /// Pops the thread's only task, and makes the thread idle.
  void finish(TaskThread& thread);
  /// Forgets an idle thread if there are surplus ones. Returns whether the thread is to exit.
  [[nodiscard]] bool retire(TaskThread& thread);

  // Waiting. Each of these concerns the thread's top task.

  /// Returns true if the slots were freed at once. Otherwise the task keeps them for a grace period.
  [[nodiscard]] bool secede(TaskThread& thread);
  /// Returns true if the task still had its slots. Otherwise it may have to queue for them.
  [[nodiscard]] bool rejoin(TaskThread& thread);
  /// Frees the slots until the wait is satisfied or `unpark` is called.
  void park(TaskThread& thread, client::Wait& wait, bool has_deadline);
  /// Queues a parked thread for the next `resume_threads`.
  void unpark(TaskThread& thread);
  /// Frees the slots, for whatever wants them next. `end_yield` must follow once that has had its chance. With
  /// `to_new_task`, no thread takes them meanwhile in order to resume.
  void yield(TaskThread& thread, bool to_new_task);
  void end_yield(TaskThread& thread);
  void enter_collective(TaskThread& thread, Collective::Kind kind);
  void leave_collective(TaskThread& thread);
  /// Samples and reports the tasks that hold slots, and frees the slots whose grace period is over.
  void tick();

  /// Keeps slots from new tasks, for an actor. One slot is never withheld, and a task that has started may use them
  /// all, so that actors leave no task without a way to end.
  void withhold(std::uint32_t slots) { set_wanted_by_actors(wanted_by_actors_ + slots); }
  void stop_withholding(std::uint32_t slots) { set_wanted_by_actors(wanted_by_actors_ - slots); }

  /// The slots that a new task may take.
  [[nodiscard]] std::uint32_t free_slots() const { return free_slots_ - std::min(free_slots_, withheld_); }
  /// A task that needs more slots than the actors leave starts once no other task has any.
  [[nodiscard]] bool has_slots_for(const LocalTask& task) const {
    return task.cpus <= free_slots() || holders_.empty();
  }
  /// The threads that hold slots.
  [[nodiscard]] const List<TaskThread>& holders() const { return holders_; }
  /// The busy threads that have at some time been without slots, in the order in which that first happened.
  [[nodiscard]] const List<TaskThread, HasWaited>& waiters() const { return waiters_; }
  /// Whether, at the latest tick, every slot was held by a task that had run for far longer than a planned one should.
  [[nodiscard]] bool is_stalled() const;
  /// The first thread that waits for slots with which to continue, or null.
  [[nodiscard]] const TaskThread* next_resuming() const { return resuming_.front(); }
  [[nodiscard]] bool has_woken_threads() const { return !woken_.empty(); }
  [[nodiscard]] std::size_t thread_count() const { return threads_; }
  [[nodiscard]] std::size_t busy_thread_count() const { return busy_threads_; }
  [[nodiscard]] std::size_t parked_count() const { return parked_; }
  /// Whether there are more idle threads than slots.
  [[nodiscard]] bool has_surplus_threads() const { return threads_ - busy_threads_ > context_.settings.slots; }

  void check_invariants() const;

 private:
  [[nodiscard]] bool resume_queued_threads();
  [[nodiscard]] TaskThread* take_idle_thread();
  void end_parking(TaskThread& thread);
  void queue_to_resume(TaskThread& thread);
  void push_task(TaskThread& thread, LocalTask& task);
  void continue_task(TaskThread& thread);
  void acquire_slots(TaskThread& thread);
  void release_slots(TaskThread& thread);
  void note_waiter(TaskThread& thread);
  [[nodiscard]] Time now() const { return context_.event_time != Time{} ? context_.event_time : context_.host.now(); }
  void begin_grace(TaskThread& thread);
  void set_wanted_by_actors(std::uint32_t slots) {
    wanted_by_actors_ = slots;
    withheld_ = std::min(slots, context_.settings.slots - 1);
  }

  const Context& context_;
  TaskTable& tasks_;
  SpillBuffer& buffer_;
  Reporter& reporter_;
  Timeouts& timeouts_;
  GpuQueue& gpu_;

  ComputeTimer timer_{context_};  // It is told of every change of a thread.
  std::uint32_t free_slots_;
  std::uint32_t wanted_by_actors_ = 0;
  std::uint32_t withheld_ = 0;
  ReadyQueue<LocalTask> ready_;
  std::uint32_t stealable_ = 0;
  std::uint32_t stealable_nested_ = 0;
  std::uint32_t wide_ = 0;  // The ready tasks that need several slots.
  bool draining_ = false;
  bool prefers_new_task_ = false;  // Only ever set between `yield` and `end_yield`.

  // A thread is in at most one of these lists.
  List<TaskThread> holders_;
  List<TaskThread> woken_;     // Threads whose wait has just ended, and whose task can continue without slots.
  List<TaskThread> resuming_;  // Threads whose task needs slots in order to continue.
  List<TaskThread> idle_;

  List<TaskThread, HasWaited> waiters_;
  std::size_t threads_ = 0;
  std::size_t busy_threads_ = 0;
  std::size_t parked_ = 0;
  std::size_t max_parked_ = context_.settings.max_parked;
};

}  // namespace weft::detail::worker
