#include "launch/serve.hpp"

#include <csignal>
#include <thread>

#include "common/base/log.hpp"
#include "common/base/units.hpp"
#include "common/net/listener.hpp"
#include "common/os/limits.hpp"
#include "launch/slurm/launcher.hpp"

namespace weft::detail {

int supervise(Supervisor::Settings settings, const Lifetime& lifetime) {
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
  Supervisor supervisor{loop, std::move(settings), {ended, [&](const std::string& why) { already_logged = why; }}};
  loop.on_signals({SIGTERM}, [&](int) { supervisor.drain("it got SIGTERM", drain_limit); });
  loop.on_signals({SIGINT}, [&](int) { supervisor.stop(); });

  const auto end_at = [&](Time deadline, bool is_the_jobs) {
    const Duration margin = lifetime.drain_margin.value_or(slurm::default_drain_margin(deadline - started));
    log::info("the {} ends in {}; draining starts {} before", is_the_jobs ? "job" : "lifetime",
              format_duration(deadline - Clock::now()), format_duration(margin));
    supervisor.set_deadline(deadline, margin, is_the_jobs);
  };
  if (lifetime.length) end_at(started + *lifetime.length, false);
  // Older Slurms must be asked, which can take seconds.
  const auto ask = [&, environment = current_environment()](const std::stop_token& stop) {
    if (const std::optional<Time> deadline = slurm::job_deadline(environment, std::chrono::seconds{10}, stop)) {
      loop.post([&, at = *deadline] { end_at(at, true); });
    }
  };
  const std::jthread asker = lifetime.ends_with_job ? start_stoppable_thread("weft-deadline", ask) : std::jthread{};
  loop.run();
  return status;
}

}  // namespace weft::detail
