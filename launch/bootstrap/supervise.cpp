#include "launch/bootstrap/supervise.hpp"

#include <algorithm>
#include <csignal>
#include <optional>

#include "common/base/log.hpp"
#include "common/base/units.hpp"
#include "common/net/listener.hpp"
#include "common/os/limits.hpp"
#include "launch/bootstrap/job_end_watcher.hpp"
#include "launch/slurm/deadline.hpp"

namespace weft::detail::launch {
namespace {

/// Gives a supervisor the end of its job whenever that is learnt anew, and logs each real change.
class JobEnd {
 public:
  explicit JobEnd(std::optional<Duration> drain_margin) : given_margin_{drain_margin} {}

  void update(supervisor::Supervisor& supervisor, Time end) {
    // Slurm counts in whole seconds, and each answer takes a moment.
    constexpr Duration noise = std::chrono::seconds{3};
    if (end == never && end_ != never) log::info("the job no longer has a time limit");
    if (end != never) {
      // The margin never shrinks, so that a job that is preempted early uses all of its grace time.
      margin_ = given_margin_.value_or(std::max(margin_, slurm::default_drain_margin(end - started_)));
      if (end_ == never || std::chrono::abs(end - end_) > noise) {
        log::info("the job {}ends in {}; draining starts {} before", end_ == never ? "" : "now ",
                  format_duration(std::max(end - Clock::now(), Duration{})), format_duration(margin_));
      }
    }
    end_ = end;
    supervisor.set_deadline(end, margin_, true);
  }

 private:
  std::optional<Duration> given_margin_;
  Time started_ = Clock::now();
  Time end_ = never;
  Duration margin_{};
};

}  // namespace

int supervise(supervisor::Supervisor::Settings settings, const Lifetime& lifetime) {
  raise_descriptor_limit();
  const Time started = Clock::now();
  const Duration drain_limit = settings.drain_limit;
  const std::string job = settings.job;
  EventLoop loop;
  std::string already_logged;
  int status = 0;
  const auto ended = [&](const std::string& failure) {
    if (!failure.empty() && failure != already_logged) log::error("{}", failure);
    status = failure.empty() ? 0 : 1;
    loop.stop();
  };
  JobEnd job_end{lifetime.drain_margin};
  std::optional<supervisor::Supervisor> supervisor;
  std::optional<JobEndWatcher> watcher;
  bool scheduler_announces_end = false;
  const auto on_announcement = [&](Time end) {
    scheduler_announces_end = true;
    if (watcher) watcher->stop();
    job_end.update(*supervisor, end);
  };
  supervisor.emplace(
      loop, std::move(settings),
      supervisor::Supervisor::Handlers{ended, [&](const std::string& why) { already_logged = why; }, on_announcement});
  loop.on_signals({SIGTERM}, [&](int) { supervisor->drain("it got SIGTERM", drain_limit); });
  loop.on_signals({SIGINT}, [&](int) { supervisor->stop(); });

  if (lifetime.length) {
    const Duration margin = lifetime.drain_margin.value_or(slurm::default_drain_margin(*lifetime.length));
    log::info("the lifetime ends in {}; draining starts {} before", format_duration(*lifetime.length),
              format_duration(margin));
    supervisor->set_deadline(started + *lifetime.length, margin, false);
  }
  if (lifetime.ends_with_job && !job.empty()) {
    watcher.emplace(job, lifetime, [&](Time end) {
      loop.post([&, end] {
        if (!scheduler_announces_end) job_end.update(*supervisor, end);
      });
    });
  }
  loop.run();
  return status;
}

}  // namespace weft::detail::launch
