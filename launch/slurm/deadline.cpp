#include "launch/slurm/deadline.hpp"

#include <algorithm>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "launch/slurm/commands.hpp"

namespace weft::detail::slurm {

std::optional<Time> job_deadline(const Environment& environment, Duration timeout, const std::stop_token& stop) {
  const std::string job = environment_variable(environment, "SLURM_JOB_ID")
                              .value_or(environment_variable(environment, "SLURM_JOBID").value_or(""));
  if (job.empty()) return std::nullopt;

  // Counting from before the query makes the deadline early rather than late.
  const Time asked = Clock::now();
  Duration left = forever;
  if (const auto end =
          whole_integer<std::int64_t>(environment_variable(environment, "SLURM_JOB_END_TIME").value_or(""));
      end > 0) {
    left = from_seconds(static_cast<double>(*end) - to_seconds(std::chrono::system_clock::now().time_since_epoch()));
  } else {
    try {
      left = Commands{environment, {.timeout = timeout}}.time_left(job, stop);
    } catch (const Error& error) {
      log::warning("cannot learn when job {} ends, so only SIGTERM or --lifetime will make its workers drain: {}", job,
                   error.what());
    }
  }
  // Slurm puts the end of a job without a limit one year ahead.
  if (left > std::chrono::hours{24 * 300}) return std::nullopt;
  return asked + left;
}

Duration default_drain_margin(Duration lifetime) { return std::min<Duration>(std::chrono::minutes{5}, lifetime / 5); }

}  // namespace weft::detail::slurm
