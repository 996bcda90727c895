#include "worker/exec/failure_delay.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

namespace weft::detail::exec {

Duration FailureDelay::next(int wait_status, Time now) {
  if (was_ended_by(SIGTERM, wait_status) || was_ended_by(SIGKILL, wait_status)) return after_signal;
  const Duration delay = last_delay_end_
                             ? std::clamp<Duration>((now - *last_delay_end_) / 9, Duration{}, after_other_failure)
                             : after_other_failure;
  last_delay_end_ = now + delay;
  return delay;
}

Duration success_delay(Duration run_time, bool job_is_ending) {
  constexpr Duration longest = std::chrono::milliseconds{250};
  if (job_is_ending) return longest;
  return run_time < std::chrono::milliseconds{20} ? Duration{} : std::min(run_time / 20, longest);
}

bool was_ended_by(int signal, int wait_status) {
  return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == signal : WEXITSTATUS(wait_status) == 128 + signal;
}

}  // namespace weft::detail::exec
