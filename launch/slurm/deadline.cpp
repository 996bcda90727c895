#include "launch/slurm/deadline.hpp"

#include <algorithm>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "launch/slurm/commands.hpp"
#include "launch/slurm/formats.hpp"

namespace weft::detail::slurm {
namespace {

std::optional<Time> deadline_after(Time asked, Duration left) {
  if (means_no_limit(left)) return std::nullopt;
  return asked + left;
}

}  // namespace

std::optional<Time> job_deadline(const std::string& job, const Environment& environment, Duration timeout,
                                 const std::stop_token& stop) {
  const auto end = whole_integer<std::int64_t>(environment_variable(environment, "SLURM_JOB_END_TIME").value_or(""));
  // An end in the past is from before the limit was raised.
  const double left =
      static_cast<double>(end.value_or(0)) - to_seconds(std::chrono::system_clock::now().time_since_epoch());
  if (left > 0) return deadline_after(Clock::now(), from_seconds(left));
  try {
    return query_job_deadline(job, environment, timeout, stop);
  } catch (const Error& error) {
    if (!stop.stop_requested()) {
      log::warning("cannot learn when job {} ends, so only SIGTERM or --lifetime will make its workers drain: {}", job,
                   error.what());
    }
    return std::nullopt;
  }
}

std::optional<Time> query_job_deadline(const std::string& job, const Environment& environment, Duration timeout,
                                       const std::stop_token& stop) {
  // Counting from before the query makes the deadline early rather than late.
  const Time asked = Clock::now();
  return deadline_after(asked, Commands{environment, {.timeout = timeout}}.time_left(job, stop));
}

// SLURM_JOB_END_TIME cannot tell, since the limit may have changed since the job started.
bool is_at_time_limit(const std::string& job, const Environment& environment, Duration timeout) {
  try {
    return Commands{environment, {.timeout = timeout}}.has_timed_out(job);
  } catch (const Error&) {
    return false;
  }
}

Time next_deadline_query(Time started, Time now, Time drain_at, int ranks) {
  using namespace std::chrono_literals;
  constexpr Duration lead = 2s;
  // Together, the ranks of a large step ask at most once in two seconds.
  const Duration interval = std::max<Duration>(std::clamp<Duration>((now - started) / 3, 5s, 60s), ranks * 2s);
  return drain_at - lead > now ? std::min(now + interval, drain_at - lead) : now + interval;
}

Duration default_drain_margin(Duration lifetime) { return std::min<Duration>(std::chrono::minutes{5}, lifetime / 5); }

}  // namespace weft::detail::slurm
