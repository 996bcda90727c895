#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launch/autoscaler/actions.hpp"
#include "launch/autoscaler/job_table.hpp"
#include "launch/autoscaler/listing_schedule.hpp"
#include "launch/autoscaler/managed_cluster.hpp"
#include "launch/autoscaler/policy.hpp"
#include "launch/autoscaler/scaling_target.hpp"
#include "launch/autoscaler/submit_throttle.hpp"

namespace weft::detail::launch {

/// Decides when to submit, retire and cancel jobs. It does no I/O and reads no clock. The caller must carry out and
/// answer the actions of one step before it takes the next.
class AutoscalerCore {
 public:
  AutoscalerCore(ScalingPolicy policy, BatchSystemInfo system);

  void set_range(JobRange range) { range_ = range; }

  /// Asks for at most one submission, so call it again at once if it returns any action.
  [[nodiscard]] std::vector<Action> step(const Demand& demand, Time now);

  void on_submitted(const Submission& submission, Time now);
  void on_listed(std::vector<JobStatus> listing, Time now);
  void on_listing_failed(const std::string& why, Time now);

  [[nodiscard]] ScalingStatus status() const;

  /// Whether a submission may have made a job that `status` does not show.
  [[nodiscard]] bool may_have_untracked_jobs() const { return listings_before_submit_ > 0; }

 private:
  void note_preemptions(const std::vector<JobStatus>& listing);
  void update_table(const Demand& demand, Time now);
  void on_early_exit(const WorkerJob& job, const std::string& how, Time now);
  void pause(action::Alert cause, Time now);
  void check_pending_jobs(Time now);
  void enforce_timeouts(Time now);
  void scale_down(Time now);
  void note_kept_jobs(std::vector<std::string> ids);
  void cancel(WorkerJob& job, Time now);
  void alert_if_delayed(Time now);
  void warn_once(const std::string& topic, action::Alert alert);
  [[nodiscard]] bool may_submit(Time now) const;

  ScalingPolicy policy_;
  BatchSystemInfo system_;
  JobRange range_;
  JobTable table_;
  ScalingTarget target_;
  ListingSchedule listings_;
  SubmitThrottle throttle_;

  std::optional<Time> surplus_since_;                  ///< Since when there have been more jobs than the target.
  std::optional<std::vector<JobStatus>> new_listing_;  ///< Received, and applied by the next step.
  std::string listing_problem_;                        ///< Why the last listing failed. Empty if it did not.
  /// After a submission with an unknown outcome: how many listings must be applied before the next submission.
  int listings_before_submit_ = 0;
  std::string surplus_;                  ///< Why jobs stay that would otherwise be retired. Empty if none does.
  std::set<std::string> noted_as_kept_;  ///< The jobs of which the log has said that.
  std::set<std::string> warned_topics_;
  std::set<std::string> preempted_;  ///< The own jobs that the last listing showed as preempted.
  bool any_completing_ = false;      ///< That listing had an own job whose state does not say yet why it has ended.

  // The output of the next step.
  std::vector<std::string> to_cancel_;
  std::vector<Action> actions_;
};

}  // namespace weft::detail::launch
