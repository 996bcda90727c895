#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time.hpp"

namespace weft::detail::launch {

/// The stages of a batch job, in order.
enum class JobState {
  pending,
  running,
  suspended,   ///< Or in any other state that is neither running nor final.
  completing,  ///< Its processes have ended, and the node is cleaning up.
  preempted,
  terminated,  ///< Cancelled, or ended by its time limit.
  exited,      ///< Ended for any other reason, with or without success.
  forgotten,   ///< No longer listed.
};

/// What the reason of a pending job says about its start.
enum class StartForecast {
  normal,   ///< The job starts when its turn comes.
  stalled,  ///< The job starts only if somebody intervenes.
  never,    ///< Neither this job nor another like it will start.
};

inline constexpr std::string_view no_reason = "None";

/// One job, as the batch system lists it.
struct JobStatus {
  std::string id;
  JobState state = JobState::pending;
  std::string state_name{};       ///< The batch system's own word for the state, which users see.
  std::string reason{no_reason};  ///< Why the job is in that state, in the batch system's words.
  std::string nodes{};
  StartForecast forecast = StartForecast::normal;
  bool reason_is_provisional = false;  ///< The batch system may replace the reason with an exact one in a moment.
  bool is_own = false;                 ///< The job was submitted by this autoscaler.
  /// When the batch system will end the job. It moves when the job is preempted with a grace time, or its limit is
  /// changed, and is otherwise the same in each listing. Empty if unknown or unlimited, or the job is not running.
  std::optional<Time> end{};

  bool operator==(const JobStatus&) const = default;
};

/// The result of one attempt to submit a job.
struct Submission {
  enum class Outcome {
    accepted,
    deferred,  ///< Declined for now: the user has too many jobs, or the controller is unreachable.
    refused,
    unknown,  ///< The job may exist, but its id was not reported.
  };

  Outcome outcome;
  std::string job_id{};
  std::string message{};  ///< The error, in the batch system's words.
};

/// The words that the autoscaler's messages need about the batch system and the jobs.
struct BatchSystemInfo {
  std::string name;          ///< "Slurm".
  std::string list_command;  ///< "squeue".
  std::string show_command;  ///< Shows the details of the job whose id follows it.
  std::string script_path;
  int slots_per_job = 1;
};

/// Submits, lists and cancels identical worker jobs for an Autoscaler. Calls block, and come from one thread at a time.
class BatchSystem {
 public:
  virtual ~BatchSystem() = default;

  [[nodiscard]] virtual BatchSystemInfo info() const = 0;

  /// What the user has yet to hear about the job request or the jobs, although those can run.
  [[nodiscard]] virtual std::vector<std::string> take_warnings() = 0;

  /// Submits one job that avoids these hosts. Does not throw.
  [[nodiscard]] virtual Submission submit(const std::vector<std::string>& excluded_hosts,
                                          const std::stop_token& stop) = 0;

  /// Lists at least the own jobs, including those that ended recently. Throws Error.
  [[nodiscard]] virtual std::vector<JobStatus> list(const std::stop_token& stop) = 0;

  /// Throws Error.
  virtual void cancel(const std::vector<std::string>& job_ids) = 0;

  /// Cancels these jobs at shutdown, and with `search` any other own job as well. If that fails, logs what the user
  /// must run instead.
  virtual void cancel_at_shutdown(std::vector<std::string> job_ids, bool search) = 0;

  /// The exit code and the end of the log of a job that failed, to be appended to a sentence about it.
  [[nodiscard]] virtual std::string describe_failure(const JobStatus& job, const std::stop_token& stop) = 0;
};

}  // namespace weft::detail::launch
