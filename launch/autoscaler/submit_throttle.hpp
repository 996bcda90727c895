#pragma once

#include <optional>
#include <string>

#include "launch/autoscaler/actions.hpp"
#include "launch/autoscaler/policy.hpp"

namespace weft::detail::launch {

/// Delays submissions after failures, and decides when a failure is reported as fatal. There are two delays: a backoff
/// after the batch system declines a submission, and a longer pause after jobs exit early or cannot start.
class SubmitThrottle {
 public:
  explicit SubmitThrottle(const ScalingPolicy& policy) : first_backoff_{policy.backoff}, first_pause_{policy.pause} {}

  void on_accepted() { backoff_ = {}; }
  void on_declined(action::Alert cause, Time now);
  /// Allows a submission at once, but the next backoff is still longer than the last.
  void end_backoff(Time now) { backoff_.until = now; }

  /// Returns how many jobs in a row have now exited before doing any work.
  int count_early_exit() { return ++early_exits_; }
  /// Starts a pause and returns true, unless one is under way: jobs that fail together share one cause.
  bool pause(action::Alert cause, Time now);
  /// Ends the pause, and forgets the early exits.
  void on_job_healthy();

  /// After a pause only one job at a time is tried, until one is healthy.
  [[nodiscard]] bool allows_submission(bool has_untested_job, Time now) const;

  /// Returns the cause of the current delay as a fatal alert, once, if jobs are needed and none is viable. Otherwise
  /// returns the cause of a pause as a warning, at each call.
  [[nodiscard]] std::optional<action::Alert> due_alert(bool needs_jobs, bool has_viable_job, Time now);
  /// Why submissions are delayed. Empty if they are not.
  [[nodiscard]] const std::string& cause() const { return (backoff_ ? backoff_ : pause_).cause.text; }

 private:
  /// A wait that doubles each time it is extended.
  struct Delay {
    action::Alert cause{};  ///< Its text is empty if there is no delay. `fatal` means that it may be reported as fatal.
    Time until{};
    int times = 0;

    void extend(action::Alert new_cause, Duration first_wait, Time now);
    explicit operator bool() const { return !cause.text.empty(); }
  };

  Duration first_backoff_;
  Duration first_pause_;
  Delay backoff_;
  Delay pause_;
  int early_exits_ = 0;
  bool failure_reported_ = false;
};

}  // namespace weft::detail::launch
