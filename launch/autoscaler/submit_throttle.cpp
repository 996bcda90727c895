#include "launch/autoscaler/submit_throttle.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail::launch {
namespace {

constexpr int max_doublings = 5;

}  // namespace

void SubmitThrottle::Delay::extend(action::Alert new_cause, Duration first_wait, Time now) {
  cause = std::move(new_cause);
  until = now + first_wait * (1 << std::min(times++, max_doublings));
}

void SubmitThrottle::on_declined(action::Alert cause, Time now) {
  if (cause.fatal) failure_reported_ = false;
  backoff_.extend(std::move(cause), first_backoff_, now);
}

bool SubmitThrottle::pause(action::Alert cause, Time now) {
  if (now < pause_.until) return false;
  pause_.extend(std::move(cause), first_pause_, now);
  failure_reported_ = false;
  return true;
}

void SubmitThrottle::on_job_healthy() {
  pause_ = {};
  early_exits_ = 0;
  failure_reported_ = false;
}

bool SubmitThrottle::allows_submission(bool has_untested_job, Time now) const {
  return now >= backoff_.until && (!pause_ || (now >= pause_.until && !has_untested_job));
}

std::optional<action::Alert> SubmitThrottle::due_alert(bool needs_jobs, bool has_viable_job, Time now) {
  // The next client that needs jobs has not heard of the failure.
  if (!needs_jobs) failure_reported_ = false;
  const Delay& delay = backoff_.cause.fatal ? backoff_ : pause_;
  // Once a delay is over, its cause may have been fixed. The next submission will show.
  if (!delay || now >= delay.until || failure_reported_) return std::nullopt;
  if (needs_jobs && !has_viable_job) {
    failure_reported_ = true;
    return delay.cause;
  }
  if (!pause_) return std::nullopt;
  return action::Alert{false, pause_.cause.text, pause_.cause.failed_job};
}

}  // namespace weft::detail::launch
