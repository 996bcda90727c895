#pragma once

#include <vector>

#include "worker/core/job.hpp"

namespace weft::detail {

/// Decides which of a worker's GPU tasks have its one GPU, and how long the others wait for it before the scheduler
/// gets them back. A user's task has the GPU to itself. Pipelined tasks share it with each other, so that the next
/// one's kernels are queued while those of the one before still run.
class GpuQueue {
 public:
  /// One task's kernel runs, one's is queued, and one prepares its launch.
  static constexpr std::size_t max_pipelined = 3;

  /// The jobs whose inputs are here and that lack only the GPU. A job's `since` is when it came, plus the time that its
  /// inputs would take to move.
  [[nodiscard]] List<Job>& waiting() { return waiting_; }
  [[nodiscard]] const List<Job>& waiting() const { return waiting_; }

  /// The waiting job that may have the GPU now, or null.
  [[nodiscard]] Job* admissible() const { return waiting_.empty() ? nullptr : next_if_admissible(); }
  /// A job has the GPU from then until its code returns.
  void admit(const Job& job) { holders_.push_back(&job); }
  void release(const Job& job);
  [[nodiscard]] bool is_held_by(const Job& job) const;
  [[nodiscard]] bool is_shared() const { return holders_.size() > 1; }

  /// The job that is to have the GPU next, once for each such job, so that its inputs can be uploaded. Otherwise null.
  [[nodiscard]] const Job* take_new_next() { return waiting_.empty() ? nullptr : next_if_new(); }

  /// Whether the scheduler has said, since it last sent a GPU task, that another GPU is free.
  void set_recalled(bool is_recalled) { is_recalled_ = is_recalled; }

  /// The waiting job that is the first to go back to the scheduler, and when. Another GPU may be free by then, or the
  /// one here be held by a task that waits for this job.
  struct Deadline {
    Job* job = nullptr;
    Time time = never;
  };
  [[nodiscard]] Deadline first_deadline() const;

 private:
  /// The oldest of the highest priority.
  [[nodiscard]] Job* next() const;
  [[nodiscard]] Job* next_if_admissible() const;
  [[nodiscard]] const Job* next_if_new();

  List<Job> waiting_;
  std::vector<const Job*> holders_;
  bool is_recalled_ = false;
  TaskId announced_ = TaskId::none;
};

}  // namespace weft::detail
