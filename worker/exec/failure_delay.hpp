#pragma once

#include <optional>

#include "common/base/time.hpp"

namespace weft::detail::exec {

/// Decides how long a command's failure is held back, in case a signal to the whole job caused it. Slurm signals a
/// job's processes one after the other, so a command may be dead before its worker gets SIGTERM or SIGKILL. It does no
/// I/O and reads no clock.
class FailureDelay {
 public:
  /// For a command that SIGTERM or SIGKILL ended, directly or as the child of a shell.
  static constexpr Duration after_signal = std::chrono::seconds{2};
  /// The most for any other failure, since a command may catch SIGTERM and exit with any status.
  static constexpr Duration after_other_failure = std::chrono::milliseconds{500};

  /// Returns the delay for a command that failed at `now`. Other failures may be routine, as those of grep are, so they
  /// are delayed for at most a tenth of the time.
  [[nodiscard]] Duration next(int wait_status, Time now);

 private:
  std::optional<Time> last_delay_end_;
};

/// How long a success is held back in a Slurm job: a twentieth of the command's time, up to a quarter of a second, and
/// nothing for a command of a few milliseconds. `job_is_ending` means that SIGKILL is still to come.
[[nodiscard]] Duration success_delay(Duration run_time, bool job_is_ending);

/// Whether a process died of this signal, or is a shell whose child did.
[[nodiscard]] bool was_ended_by(int signal, int wait_status);

}  // namespace weft::detail::exec
