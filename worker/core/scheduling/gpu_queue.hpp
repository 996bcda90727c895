#pragma once

#include <algorithm>
#include <vector>

#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// Decides which of a worker's GPU tasks have its one GPU, and how long the others wait before they are returned to
/// the scheduler. A user's task has the GPU to itself, unless it declares `gpu_memory`. Pipelined tasks share it with
/// each other, so that one task's kernels are queued while those of the previous task still run. While all holders are
/// parked, a borrower may have the GPU, and they continue only once it has ended or parked in turn.
class GpuQueue {
 public:
  /// One task's kernel runs, a second task's is queued, and a third task prepares its launch.
  static constexpr std::size_t max_pipelined = 3;

  /// The tasks that have their inputs and lack only the GPU. A task's `since` is the time at which it joined, plus the
  /// time that its inputs would take to move.
  [[nodiscard]] List<LocalTask>& waiting() { return waiting_; }

  /// The waiting task that may have the GPU now, or null.
  [[nodiscard]] LocalTask* admissible() const { return waiting_.empty() ? nullptr : next_if_admissible(); }
  /// Gives the GPU to the task, until `release` is called when the task's code has returned.
  void admit(const LocalTask& task) { holders_.push_back({.task = &task, .may_have_work = !task.borrows_gpu}); }
  void release(const LocalTask& task);
  [[nodiscard]] bool is_held_by(const LocalTask& task) const;
  /// Whether more than one task computes on the GPU.
  [[nodiscard]] bool is_shared() const { return std::ranges::count(holders_, false, &Holder::is_parked) > 1; }

  /// The thread of a holder has parked.
  void lend(const TaskThread& thread) { holder_of(*thread.bottom).is_parked = true; }
  /// A borrower has waited in vain for the holders to park. If they have seceded instead, they lend the GPU from now on
  /// whenever they are seceded, and this returns true.
  [[nodiscard]] bool lend_while_seceded();
  /// The thread's wait is over. If this returns false, it is queued for `take_reclaimer`.
  [[nodiscard]] bool reclaim(TaskThread& thread);
  [[nodiscard]] bool has_reclaimers() const { return !reclaiming_.empty(); }
  /// The first queued thread, if its task may have the GPU back now.
  [[nodiscard]] TaskThread* take_reclaimer();
  /// The borrower has waited for the lenders' work on the GPU, and is about to start its own.
  void on_drained(const LocalTask& borrower);
  /// The tasks whose work may be on the GPU, and so may have caused an error there.
  [[nodiscard]] std::vector<const LocalTask*> suspects() const;
  void check_invariants() const;

  /// The task that is next in line, so that its inputs can be uploaded early. Null if there is none, or if the previous
  /// call has returned the same task.
  [[nodiscard]] const LocalTask* take_task_to_prefetch() { return waiting_.empty() ? nullptr : next_if_new(); }

  /// Records whether the scheduler has said, since it last sent a GPU task, that another GPU is free.
  void set_recalled(bool is_recalled) { is_recalled_ = is_recalled; }

  /// The waiting task that is the first to be returned to the scheduler, and when. Tasks are returned because another
  /// GPU may be free by then, or because the task on this GPU may be waiting for them.
  struct Deadline {
    LocalTask* task = nullptr;
    Time time = never;
  };
  [[nodiscard]] Deadline first_deadline() const;

 private:
  struct Holder {
    const LocalTask* task;
    bool may_have_work;
    bool is_parked = false;
    bool lends_while_seceded = false;

    [[nodiscard]] bool is_seceded() const {
      return task->stage == LocalTask::Stage::running && task->thread->top->seceded;
    }
    [[nodiscard]] bool lends() const { return is_parked || (lends_while_seceded && is_seceded()); }
  };

  [[nodiscard]] Holder& holder_of(const LocalTask& task) { return *std::ranges::find(holders_, &task, &Holder::task); }
  [[nodiscard]] bool try_to_reclaim(const LocalTask& task);
  /// The oldest of the waiting tasks with the highest priority.
  [[nodiscard]] LocalTask* next() const;
  [[nodiscard]] LocalTask* next_if_admissible() const;
  [[nodiscard]] const LocalTask* next_if_new();

  List<LocalTask> waiting_;
  std::vector<Holder> holders_;
  List<TaskThread> reclaiming_;
  bool is_recalled_ = false;
  TaskId last_prefetched_ = TaskId::none;
};

}  // namespace weft::detail::worker
