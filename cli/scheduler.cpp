// `weft scheduler`.

#include <csignal>

#include "cli/subcommand.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/listener.hpp"
#include "common/os/limits.hpp"
#include "launch/bootstrap/program_ending.hpp"
#include "launch/config/plans.hpp"

namespace weft::detail::cli {
namespace {

int scheduler(const Invocation& invocation) {
  invocation.scheduler_file();
  const scheduler::Scheduler::Settings plan = launch::plan_scheduler(invocation.settings);
  raise_descriptor_limit();
  require_descriptors(32, "a scheduler");
  EventLoop loop;
  std::optional<scheduler::Scheduler> scheduler;
  // The handlers are installed before the scheduler file appears, since a script that sees the file may send a signal
  // at once.
  loop.on_signals({SIGTERM, SIGINT},
                  [&](int signal) { scheduler->shutdown(launch::ending_by_signal(signal, "the scheduler")); });
  scheduler.emplace(loop, plan, [&] { loop.stop(); });
  loop.run();
  return 0;
}

const Subcommand::Registration registration{
    {.name = "scheduler",
     .purpose = "Run a scheduler",
     .details =
         "It needs --scheduler-file, where it writes its address and token for workers and clients to find. They "
         "may start before it. It runs until `weft shutdown`, SIGTERM or Ctrl-C.",
     .examples = {{"On the InfiniBand network", "weft scheduler --scheduler-file cluster.json --interface ib0"},
                  {"Keep results, and end after an idle hour",
                   "weft scheduler --scheduler-file s.json --checkpoint run.db --idle-timeout 1h"}},
     .run = scheduler}};

}  // namespace
}  // namespace weft::detail::cli
