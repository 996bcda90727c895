#include "launch/slurm/queue.hpp"

#include <algorithm>
#include <initializer_list>

namespace weft::detail::slurm {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view text, Words words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

bool mentions(std::string_view text, Words words) {
  return std::any_of(words.begin(), words.end(), [&](auto word) { return text.find(word) != std::string_view::npos; });
}

}  // namespace

Phase phase_of(std::string_view state) {
  // A CONFIGURING job waits for its node to boot, which can take as long as a queue.
  if (is_one_of(state, {"PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD"})) {
    return Phase::pending;
  }
  if (is_one_of(state, {"COMPLETING", "STAGE_OUT"})) return Phase::ending;
  if (is_one_of(state, {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL",
                        "DEADLINE", "OUT_OF_MEMORY"})) {
    return Phase::ended;
  }
  return Phase::running;
}

Outlook outlook_of(const QueueEntry& job) {
  const std::string_view reason = job.reason;
  if (mentions(reason, {"DependencyNeverSatisfied", "JobHoldMaxRequeue", "requeued held", "requeued_held"})) {
    return Outlook::hopeless;
  }
  // Limits on one job or node cannot be waited out, unlike those on all of a user's or a group's jobs.
  if (is_one_of(reason, {"PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints",
                         "AccountNotAllowed", "QOSNotAllowed", "MaxMemPerLimit"}) ||
      mentions(reason, {"PerJob", "PerNode", "QOSMin"})) {
    // A job that waits in several partitions shows the reason of just one, and may yet run in another.
    return mentions(job.partitions, {","}) ? Outlook::doubtful : Outlook::hopeless;
  }
  // A cluster without accounting shows InvalidAccount for a while, on jobs that then run.
  if (mentions(reason, {"JobHeld", "PartitionDown", "PartitionInactive", "ReqNodeNotAvail", "InvalidAccount",
                        "InvalidQOS", "MinutesLimit", "BillingMinutes", "GRESMinutes"})) {
    return Outlook::doubtful;
  }
  return Outlook::ordinary;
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
