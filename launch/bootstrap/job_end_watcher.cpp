#include "launch/bootstrap/job_end_watcher.hpp"

#include <condition_variable>
#include <mutex>
#include <utility>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/os/limits.hpp"
#include "launch/slurm/deadline.hpp"

namespace weft::detail::launch {
namespace {

/// Returns false if a stop was requested first.
bool sleep_until(Time when, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_until(lock, stop, when, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

JobEndWatcher::JobEndWatcher(std::string job, const Lifetime& lifetime, Handler on_end)
    : job_{std::move(job)},
      lifetime_{lifetime},
      on_end_{std::move(on_end)},
      thread_{start_stoppable_thread("weft-deadline", [this, environment = current_environment()](
                                                          const std::stop_token& stop) { run(environment, stop); })} {}

void JobEndWatcher::run(const Environment& environment, const std::stop_token& stop) const {
  constexpr Duration query_timeout = std::chrono::seconds{10};
  const Time started = Clock::now();
  Time end = slurm::job_deadline(job_, environment, query_timeout, stop).value_or(never);
  for (bool is_fresh = true; !stop.stop_requested();) {
    if (is_fresh) on_end_(end);
    const Time drain_at =
        end == never ? never : end - lifetime_.drain_margin.value_or(slurm::default_drain_margin(end - started));
    if (!sleep_until(slurm::next_deadline_query(started, Clock::now(), drain_at, lifetime_.ranks), stop)) return;
    try {
      end = slurm::query_job_deadline(job_, environment, query_timeout, stop).value_or(never);
      is_fresh = true;
    } catch (const Error& error) {
      log::debug("the end of the job may be outdated: {}", error.what());
      is_fresh = false;
    }
  }
}

}  // namespace weft::detail::launch
