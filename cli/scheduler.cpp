// `weft scheduler`.

#include <fmt/core.h>

#include <csignal>

#include "cli/subcommand.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/listener.hpp"
#include "common/os/limits.hpp"
#include "common/os/process.hpp"
#include "launch/plans.hpp"

namespace weft::detail::command {
namespace {

int scheduler(const Invocation& call) {
  call.scheduler_file();
  const Scheduler::Settings plan = plan_scheduler(call.settings);
  raise_descriptor_limit();
  require_descriptors(32, "a scheduler");
  EventLoop loop;
  std::optional<Scheduler> scheduler;
  // Before the file appears, since whoever sees that may signal at once.
  loop.on_signals({SIGTERM, SIGINT},
                  [&](int signal) { scheduler->shutdown(fmt::format("the scheduler got {}.", signal_name(signal))); });
  scheduler.emplace(loop, plan, [&] { loop.stop(); });
  loop.run();
  return 0;
}

const Subcommand::Entry entry{
    {.name = "scheduler",
     .purpose = "Run a scheduler",
     .details =
         "It needs --scheduler-file, where it writes its address and token for workers and clients to find. They "
         "may start before it. It runs until `weft shutdown`, SIGTERM or Ctrl-C.",
     .examples = {{"On the InfiniBand network", "weft scheduler --scheduler-file cluster.json --interface ib0"},
                  {"Keep results, and end after an idle hour",
                   "weft scheduler --scheduler-file s.json --checkpoint run.db --idle-timeout 1h"}},
     .audience = for_scheduler | for_anyone,
     .run = scheduler}};

}  // namespace
}  // namespace weft::detail::command
