#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/slurm/queue.hpp"
#include "launch/slurm/runtime.hpp"

namespace weft::detail::slurm {

/// One of our jobs, by what Slurm and the scheduler last said of it.
struct Job {
  enum class Role {
    coming,     ///< No worker has joined yet.
    serving,    ///< Also when its workers are gone for the moment: their supervisor may be restarting them.
    draining,   ///< Near its end, by its own account.
    retiring,   ///< We asked its workers to leave.
    cancelled,  ///< We asked Slurm to end it.
  };

  QueueEntry entry;
  Role role = Role::coming;
  Time role_since{};
  JobUse use{};
  std::optional<Time> empty_since{};  ///< Since when it has been running without a worker.
  bool proven = false;                ///< It has shown that the job script works.
  int times_listed_alike = 0;         ///< Listings in a row with this state and reason.
  int times_missed = 0;               ///< Listings in a row without it.

  [[nodiscard]] Phase phase() const { return phase_of(entry.state); }
  /// Whether it counts toward the number of jobs that are wanted.
  [[nodiscard]] bool counts() const { return role == Role::coming || role == Role::serving; }
  void become(Role next, Time now);
};

/// What changed with one piece of news.
struct Changes {
  std::vector<Job> ended{};
  bool any_started = false;
  bool any_joined = false;
  bool any_proven = false;
  bool any_emptied = false;  ///< A job's last worker left.
};

/// The record of our jobs that have not ended. It decides nothing.
class Ledger {
 public:
  /// A job is proven by finishing a task, or by keeping a worker for `proving_time`.
  explicit Ledger(Duration proving_time) : proving_time_{proving_time} {}

  void add(const std::string& id, Time now);
  void apply(const std::vector<JobUse>& uses, Time now, Changes& changes);
  /// A live job in `listing` that comes from `script` is ours, even if sbatch never told us its id.
  void apply(const std::vector<QueueEntry>& listing, const std::string& script, Time now, Changes& changes);

  [[nodiscard]] std::vector<Job>& jobs() { return jobs_; }
  [[nodiscard]] const std::vector<Job>& jobs() const { return jobs_; }
  [[nodiscard]] int count(Job::Role role) const;

 private:
  Duration proving_time_;
  std::vector<Job> jobs_;
};

}  // namespace weft::detail::slurm
