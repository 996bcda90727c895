// The subcommands that talk to a running scheduler.

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <wire.pb.h>

#include <cstdio>
#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/subcommand.hpp"
#include "common/protocol/scheduler_link.hpp"
#include "scheduler/dashboard/terminal.hpp"

namespace weft::detail::command {
namespace {

using namespace std::chrono_literals;
using dashboard::Json;

// Asks again each second, for as long as `answered` returns true and the cluster lasts. A request to shut down is
// answered by the scheduler's farewell.
void ask(const Invocation& call, const wire::Request& request,
         const std::function<bool(const std::string&)>& answered) {
  EventLoop loop;
  bool close_notice_is_fine = request.has_shutdown();
  std::optional<std::string> failure;
  std::optional<SchedulerLink> link;
  Timer next_request{loop, [&] {
                       wire::Envelope envelope;
                       *envelope.mutable_request() = request;
                       link->send(envelope);
                     }};
  const auto welcomed = [&](const wire::Welcome&) { next_request.set(Time{}); };
  const auto message = [&](const wire::Envelope& envelope, Decoder&) {
    close_notice_is_fine = true;
    answered(envelope.reply().text()) ? next_request.set(1s) : loop.stop();
  };
  const auto lost = [&](const SchedulerLink::Loss& loss) {
    if (!close_notice_is_fine || loss.kind != SchedulerLink::Loss::Kind::shutdown) failure = loss.reason;
    loop.stop();
  };
  link.emplace(loop, ConnectOptions{.file = call.scheduler_file(), .patience = 500ms},
               SchedulerLink::Handlers{[](wire::Hello&) {}, welcomed, message, lost});
  loop.run();
  if (failure) throw ConnectionLost{*failure};
}

wire::Request status_request() {
  wire::Request request;
  request.set_status(true);
  return request;
}

Json fetch_status(const Invocation& call) {
  std::string text;
  ask(call, status_request(), [&](const std::string& answer) {
    text = answer;
    return false;
  });
  return Json::parse(text);
}

// Over the previous one, and cut to the window so that the top stays in view.
void redraw(const std::string& text, const winsize& window) {
  std::istringstream lines{text};
  std::string screen = "\033[H\033[?7l";
  std::string line;
  for (int row = 1; row < window.ws_row && std::getline(lines, line); ++row)
    screen += "\033[K" + (row + 1 == window.ws_row && lines.peek() != EOF ? "..." : line) + "\n";
  fmt::print("{}\033[J\033[?7h", screen);
}

int status(const Invocation& call) {
  Json printed;
  ask(call, status_request(), [&](const std::string& answer) {
    const Json status = Json::parse(answer);
    const Json counts{status.at("tasks"), status.at("workers").size(), status.at("problems").size(), status.at("jobs")};
    winsize window{};
    if (call.has("json")) {
      fmt::print("{}\n", answer);
    } else if (call.has("watch") && ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 1) {
      redraw(dashboard::render_status(status), window);
    } else if (counts != printed) {
      fmt::print("{}{}", printed.is_null() ? "" : "\n", dashboard::render_status(status));
      printed = counts;
    }
    return std::fflush(stdout) == 0 && call.has("watch");
  });
  return 0;
}

int explain(const Invocation& call) {
  fmt::print("{}", dashboard::render_explanation(fetch_status(call)));
  return 0;
}

int directions(const Invocation& call) {
  const Json status = fetch_status(call);
  const std::string link = dashboard::text_at(status, "dashboard_link");
  if (link.empty()) {
    throw Error{
        "this scheduler has no dashboard, since it was started with --dashboard-address off. "
        "`weft status --watch` works without one."};
  }
  fmt::print("{}\n", dashboard::render_directions(dashboard::text_at(status, "ssh_command"), link));
  return 0;
}

int shutdown(const Invocation& call) {
  wire::Request request;
  request.set_shutdown(true);
  ask(call, request, [](const std::string&) { return false; });
  return 0;
}

const Subcommand::Entry status_entry{
    {.name = "status",
     .purpose = "Show a cluster's workers and tasks",
     .details =
         "It prints the totals, problems, functions, workers, GPUs and Slurm jobs of a running cluster. One that "
         "srun formed has the scheduler file weft-JOBID.json, in the job's working folder.",
     .examples = {{"Follow a batch job from the login node", "weft status --scheduler-file weft-4711.json --watch"},
                  {"For a script", "weft status --scheduler-file cluster.json --json"}},
     .flags = {{"json", "", 0, "Print JSON"}, {"watch", "", 0, "Go on showing it until the cluster ends"}},
     .audience = for_anyone,
     .run = status}};
const Subcommand::Entry explain_entry{
    {.name = "explain",
     .purpose = "Say why tasks are waiting",
     .details =
         "It groups the waiting tasks by reason, sets what they need beside what the workers have, and says what "
         "would help.",
     .examples = {{"When a run seems stuck", "weft explain --scheduler-file cluster.json"}},
     .audience = for_anyone,
     .run = explain}};
const Subcommand::Entry dashboard_entry{
    {.name = "dashboard",
     .purpose = "Print the ssh command and the link that open the dashboard",
     .details = "Run the ssh command on your own machine, and open the link there. The key in the link allows only "
                "looking.",
     .examples = {{"On the login node", "weft dashboard --scheduler-file cluster.json"}},
     .audience = for_anyone,
     .run = directions}};
const Subcommand::Entry shutdown_entry{
    {.name = "shutdown",
     .purpose = "End a cluster",
     .details =
         "The scheduler and its workers exit, and jobs that weft submitted are cancelled. Clients that still wait "
         "get ConnectionLost.",
     .examples = {{"After the last program", "weft shutdown --scheduler-file cluster.json"}},
     .audience = for_anyone,
     .run = shutdown}};

}  // namespace
}  // namespace weft::detail::command
