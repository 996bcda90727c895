#include "launch/slurm/queue.hpp"

#include <algorithm>
#include <initializer_list>

#include "launch/slurm/formats.hpp"

namespace weft::detail::slurm {
namespace {

using launch::JobState;
using launch::StartForecast;
using launch::Submission;
using Words = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view text, Words words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

bool mentions(std::string_view text, Words words) {
  return std::any_of(words.begin(), words.end(), [&](auto word) { return text.find(word) != std::string_view::npos; });
}

JobState state_of(std::string_view state) {
  // A CONFIGURING job waits for its node to boot, which can take as long as a wait in the queue.
  if (is_one_of(state, {"PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD",
                        "SPECIAL_EXIT"})) {
    return JobState::pending;
  }
  if (state == "RUNNING") return JobState::running;
  if (is_one_of(state, {"COMPLETING", "STAGE_OUT"})) return JobState::completing;
  if (state == "PREEMPTED") return JobState::preempted;
  if (is_one_of(state, {"CANCELLED", "TIMEOUT"})) return JobState::terminated;
  if (is_one_of(state, {"COMPLETED", "FAILED", "NODE_FAIL", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"}))
    return JobState::exited;
  return JobState::suspended;  // Also for an unknown state, which then never causes a submission.
}

StartForecast forecast_of(const QueueEntry& job) {
  // Slurm writes a reason that is a sentence with either blanks or underscores.
  std::string reason = job.reason;
  std::ranges::replace(reason, '_', ' ');
  if (mentions(reason, {"DependencyNeverSatisfied", "JobHoldMaxRequeue", "requeued held"})) {
    return StartForecast::never;
  }
  // Waiting does not help against a limit on one job or node, as it does against a limit on all of a user's or a
  // group's jobs.
  if (is_one_of(reason, {"PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints",
                         "AccountNotAllowed", "QOSNotAllowed", "MaxMemPerLimit"}) ||
      mentions(reason, {"PerJob", "PerNode", "QOSMin", "use this partition"})) {
    // A job that waits in several partitions shows the reason of just one, and may yet run in another.
    return mentions(job.partitions, {","}) ? StartForecast::stalled : StartForecast::never;
  }
  if (is_one_of(job.state, {"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"})) return StartForecast::stalled;
  // A cluster without accounting shows InvalidAccount for a while, on jobs that then run.
  if (mentions(reason, {"JobHeld", "held state", "PartitionDown", "PartitionInactive", "ReqNodeNotAvail",
                        "InvalidAccount", "InvalidQOS", "MinutesLimit", "BillingMinutes", "GRESMinutes"})) {
    return StartForecast::stalled;
  }
  return StartForecast::normal;
}

}  // namespace

launch::JobStatus job_status(const QueueEntry& entry, std::string_view own_script) {
  return {.id = entry.id,
          .state = state_of(entry.state),
          .state_name = entry.state,
          .reason = entry.reason,
          .nodes = entry.nodes,
          .forecast = forecast_of(entry),
          // Slurm first gives this reason for any limit of a partition, and names the limit a moment later.
          .reason_is_provisional = entry.reason == "PartitionConfig",
          .is_own = entry.script == own_script};
}

std::vector<launch::JobStatus> QueueTranslator::translate(const std::vector<QueueEntry>& entries, Time now,
                                                          std::chrono::system_clock::time_point wall_now) {
  std::vector<launch::JobStatus> listing;
  std::map<std::string, Time> ends;
  for (const QueueEntry& entry : entries) {
    launch::JobStatus& status = listing.emplace_back(job_status(entry, own_script_));
    const std::optional<Duration> left = time_until(entry.end, wall_now);
    if (status.state != JobState::running || !left) continue;
    const auto known = ends_.find(entry.end);
    status.end = known != ends_.end() ? known->second : now + *left;
    ends.emplace(entry.end, *status.end);
  }
  ends_ = std::move(ends);
  return listing;
}

Submission::Outcome outcome_of_failure(std::string_view errors) {
  if (mentions(errors, {"Socket timed out", "Zero Bytes were transmitted", "receive failure"})) {
    return Submission::Outcome::unknown;
  }
  if (mentions(errors, {"MaxSubmit", "GrpSubmit", "temporarily", "Unable to contact slurm controller", "try again"})) {
    return Submission::Outcome::deferred;
  }
  return Submission::Outcome::refused;
}

}  // namespace weft::detail::slurm
