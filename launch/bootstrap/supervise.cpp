#include "launch/bootstrap/supervise.hpp"

#include <csignal>
#include <thread>

#include "common/base/log.hpp"
#include "common/base/units.hpp"
#include "common/net/listener.hpp"
#include "common/os/limits.hpp"
#include "launch/slurm/deadline.hpp"

namespace weft::detail::launch {

int supervise(supervisor::Supervisor::Settings settings, const Lifetime& lifetime) {
  raise_descriptor_limit();
  const Time started = Clock::now();
  const Duration drain_limit = settings.drain_limit;
  EventLoop loop;
  std::string already_logged;
  int status = 0;
  const auto ended = [&](const std::string& failure) {
    if (!failure.empty() && failure != already_logged) log::error("{}", failure);
    status = failure.empty() ? 0 : 1;
    loop.stop();
  };
  supervisor::Supervisor supervisor{
      loop, std::move(settings), {ended, [&](const std::string& why) { already_logged = why; }}};
  loop.on_signals({SIGTERM}, [&](int) { supervisor.drain("it got SIGTERM", drain_limit); });
  loop.on_signals({SIGINT}, [&](int) { supervisor.stop(); });

  const auto end_at = [&](Time deadline, bool is_job_deadline) {
    const Duration margin = lifetime.drain_margin.value_or(slurm::default_drain_margin(deadline - started));
    log::info("the {} ends in {}; draining starts {} before", is_job_deadline ? "job" : "lifetime",
              format_duration(deadline - Clock::now()), format_duration(margin));
    supervisor.set_deadline(deadline, margin, is_job_deadline);
  };
  if (lifetime.length) end_at(started + *lifetime.length, false);
  // Another thread finds the job's deadline, since before Slurm 23.02 that runs squeue, which can take seconds.
  const auto query_deadline = [&, environment = current_environment()](const std::stop_token& stop) {
    if (const std::optional<Time> deadline = slurm::job_deadline(environment, std::chrono::seconds{10}, stop)) {
      loop.post([&, at = *deadline] { end_at(at, true); });
    }
  };
  const std::jthread deadline_thread =
      lifetime.ends_with_job ? start_stoppable_thread("weft-deadline", query_deadline) : std::jthread{};
  loop.run();
  return status;
}

}  // namespace weft::detail::launch
