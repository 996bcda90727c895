#include "worker/supervisor/restart_policy.hpp"

#include <fmt/core.h>

#include <utility>

#include "common/base/units.hpp"

namespace weft::detail::supervisor {

using Phase = ControlBlock::Phase;

RestartPolicy::Startup RestartPolicy::check_startup(Time now) {
  if (now - started_ > start_timeout_) {
    failed_starts_ = max_failed_starts;
    return Startup::timed_out;
  }
  return now - started_ > slow_start && !std::exchange(warned_of_slow_start_, true) ? Startup::slow : Startup::normal;
}

RestartPolicy::Decision RestartPolicy::on_exit(const ProcessExit& exit, Time now) {
  const bool deliberate = exit.report.cause == WorkerExit::Cause::infrastructure;
  failed_starts_ = exit.phase < Phase::serving && !deliberate ? failed_starts_ + 1 : 0;
  if (exit.phase == Phase::refused || failed_starts_ >= max_failed_starts) {
    give_up();
    return exit.phase == Phase::refused ? Decision::give_up_refused : Decision::give_up_failed_starts;
  }
  if (failed_starts_ > 0) {
    next_start_ = now + initial_delay * (1 << (failed_starts_ - 1));
  } else if (exit.phase > Phase::serving) {
    // A worker that exits by itself may have learnt something that the supervisor is about to hear too, such as that
    // the cluster has shut down.
    next_start_ = now + initial_delay;
  }
  const bool expected = exit.phase == Phase::finished || (deliberate && exit.phase != Phase::needs_restart);
  return expected ? Decision::restart : Decision::restart_with_warning;
}

void RestartPolicy::reset() {
  failed_starts_ = 0;
  next_start_ = {};
}

std::string RestartPolicy::explain_failed_starts(const ProcessExit& exit, Time now,
                                                 const std::string& memory_ulimit) const {
  const bool before_init = exit.phase == Phase::starting;
  if (before_init && now - started_ > start_timeout_) {
    return fmt::format("which did not reach weft::init within {}. Call that first in main, or raise --death-timeout.",
                       format_duration(start_timeout_));
  }
  const WorkerExit& report = exit.report;
  std::string text =
      fmt::format("which died {} times in a row before it joined. The last time, it {}.", failed_starts_, report.how);
  if (before_init) text += " It never reached weft::init, which must come first in main.";
  if (!memory_ulimit.empty() && report.how.find("ulimit") == std::string::npos)
    text += fmt::format(" {}, which may be too low.", memory_ulimit);
  if (!report.backtrace.empty()) text += "\n" + report.backtrace;
  return text;
}

}  // namespace weft::detail::supervisor
