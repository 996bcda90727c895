#pragma once

#include <algorithm>
#include <vector>

#include "common/base/time.hpp"

namespace weft::detail::supervisor {

/// Decides when a supervisor starts draining, and when it kills the workers that remain. It does no I/O and reads no
/// clock.
class ShutdownSchedule {
 public:
  /// A time at which the workers must be gone.
  struct Deadline {
    Time at;
    Duration drain_margin;  ///< Draining starts this long before `at`.
    bool is_job_end;        ///< True for the Slurm job's time limit, and false for --lifetime.

    [[nodiscard]] Time drain_at() const { return at - drain_margin; }
  };

  /// Replaces any earlier deadline of the same kind. `never` removes it.
  void set_deadline(const Deadline& deadline) {
    std::erase_if(deadlines_, [&](const Deadline& each) { return each.is_job_end == deadline.is_job_end; });
    if (deadline.at != never) deadlines_.push_back(deadline);
  }
  /// Slurm does not count the time for which a job is suspended toward its limit.
  void on_resumed(Duration stopped_for) {
    for (Deadline& deadline : deadlines_) deadline.at += deadline.is_job_end ? stopped_for : Duration{};
  }
  /// If the scheduler runs in the same job, the job's end causes no drain, since no worker could take over the values.
  void set_shares_job_with_scheduler(bool shares) { shares_job_with_scheduler_ = shares; }

  /// Returns the deadline whose drain comes first. Null if there is none, or if the shutdown has begun.
  [[nodiscard]] const Deadline* next_drain() const {
    const Deadline* first = nullptr;
    for (const Deadline& deadline : deadlines_) {
      if (has_begun() || (deadline.is_job_end && shares_job_with_scheduler_)) continue;
      if (first == nullptr || deadline.drain_at() < first->drain_at()) first = &deadline;
    }
    return first;
  }

  /// Begins the shutdown. A later call can only bring `kill_at` forward.
  void begin(Time kill_at) { kill_at_ = std::min(kill_at_, kill_at); }
  [[nodiscard]] bool has_begun() const { return kill_at_ != never; }
  /// When the remaining workers are killed. It is `never` until the shutdown has begun.
  [[nodiscard]] Time kill_at() const { return kill_at_; }

  /// The time by which the workers will be gone for any reason, or `never`.
  [[nodiscard]] Time end_time() const {
    Time end = kill_at_;
    for (const Deadline& deadline : deadlines_) end = std::min(end, deadline.at);
    return end;
  }

 private:
  std::vector<Deadline> deadlines_;
  bool shares_job_with_scheduler_ = false;
  Time kill_at_ = never;
};

}  // namespace weft::detail::supervisor
