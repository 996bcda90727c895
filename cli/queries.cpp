// The subcommands that talk to a running scheduler.

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <wire.pb.h>

#include <cstdio>
#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/subcommand.hpp"
#include "common/protocol/scheduler_link.hpp"
#include "scheduler/dashboard/render/ending.hpp"
#include "scheduler/dashboard/render/terminal.hpp"

namespace weft::detail::cli {
namespace {

using namespace std::chrono_literals;
using dashboard::Json;

// Sends the request, and repeats it each second while `on_reply` returns true and the cluster runs. The scheduler
// answers a shutdown request by closing the connection with its shutdown notice.
void send_request(const Invocation& invocation, const wire::Request& request,
                  const std::function<bool(const std::string&)>& on_reply) {
  EventLoop loop;
  bool shutdown_is_expected = request.has_shutdown();
  std::optional<std::string> failure;
  std::optional<SchedulerLink> link;
  Timer next_request{loop, [&] {
                       wire::Envelope envelope;
                       *envelope.mutable_request() = request;
                       link->send(envelope);
                     }};
  const auto welcomed = [&](const wire::Welcome&) { next_request.set(Time{}); };
  const auto message = [&](const wire::Envelope& envelope, Decoder&) {
    shutdown_is_expected = true;
    on_reply(envelope.reply().text()) ? next_request.set(1s) : loop.stop();
  };
  const auto lost = [&](const SchedulerLink::Loss& loss) {
    if (!shutdown_is_expected || loss.kind != SchedulerLink::Loss::Kind::shutdown) failure = loss.reason;
    loop.stop();
  };
  link.emplace(loop, ConnectOptions{.file = invocation.scheduler_file(), .connect_timeout = 500ms},
               SchedulerLink::Handlers{[](wire::Hello&) {}, welcomed, message, lost});
  loop.run();
  if (failure) throw ConnectionLost{*failure};
}

wire::Request status_request() {
  wire::Request request;
  request.set_status(true);
  return request;
}

Json fetch_status(const Invocation& invocation) {
  std::string text;
  send_request(invocation, status_request(), [&](const std::string& answer) {
    text = answer;
    return false;
  });
  return Json::parse(text);
}

// Draws the text over the previous screen, cut to the window's height so that the top stays in view.
void redraw(const std::string& text, const winsize& window) {
  std::istringstream lines{text};
  std::string screen = "\033[H\033[?7l";
  std::string line;
  for (int row = 1; row < window.ws_row && std::getline(lines, line); ++row)
    screen += "\033[K" + (row + 1 == window.ws_row && lines.peek() != EOF ? "..." : line) + "\n";
  fmt::print("{}\033[J\033[?7h", screen);
}

// A scheduler that ends sends its last status unasked. If it then dies of a signal, the exit status is 1.
int status(const Invocation& invocation) {
  Json printed;
  bool has_ended = false;
  const auto print = [&](const std::string& answer) {
    if (has_ended) return true;  // An earlier request was answered late.
    const Json status = Json::parse(answer);
    has_ended = !dashboard::object_at(status, "ending").empty();
    const Json counts{status.at("tasks"), status.at("workers").size(), status.at("problems").size(), status.at("jobs"),
                      has_ended};
    winsize window{};
    if (invocation.has("json")) {
      fmt::print("{}\n", answer);
    } else if (invocation.has("watch") && ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 1) {
      redraw(dashboard::render_status(status), window);
    } else if (counts != printed) {
      fmt::print("{}{}", printed.is_null() ? "" : "\n", dashboard::render_status(status));
      printed = counts;
    }
    if (!invocation.has("json")) fmt::print("{}", dashboard::render_ending(status));
    return std::fflush(stdout) == 0 && invocation.has("watch");
  };
  try {
    send_request(invocation, status_request(), print);
  } catch (const ConnectionLost&) {
    if (!has_ended) throw;
    return 1;
  }
  return 0;
}

int explain(const Invocation& invocation) {
  fmt::print("{}", dashboard::render_explanation(fetch_status(invocation)));
  return 0;
}

int print_dashboard_link(const Invocation& invocation) {
  const Json status = fetch_status(invocation);
  const std::string link = dashboard::text_at(status, "dashboard_link");
  if (link.empty()) {
    throw Error{
        "this scheduler has no dashboard, since it was started with --dashboard-address off. "
        "`weft status --watch` works without one."};
  }
  fmt::print("{}\n", dashboard::render_directions(dashboard::text_at(status, "ssh_command"), link));
  return 0;
}

int shutdown(const Invocation& invocation) {
  wire::Request request;
  request.set_shutdown(true);
  send_request(invocation, request, [](const std::string&) { return false; });
  return 0;
}

const Subcommand::Registration status_registration{
    {.name = "status",
     .purpose = "Show a cluster's workers and tasks",
     .details =
         "It prints the totals, problems, functions, workers, GPUs and Slurm jobs of a running cluster. One that "
         "srun formed has the scheduler file weft-JOBID.json, in the job's working folder.",
     .examples = {{"Follow a batch job from the login node", "weft status --scheduler-file weft-4711.json --watch"},
                  {"For a script", "weft status --scheduler-file cluster.json --json"}},
     .run = status}};
const Subcommand::Registration explain_registration{
    {.name = "explain",
     .purpose = "Say why tasks are waiting",
     .details =
         "It groups the waiting tasks by reason, sets what they need beside what the workers have, and says what "
         "would help.",
     .examples = {{"When a run seems stuck", "weft explain --scheduler-file cluster.json"}},
     .run = explain}};
const Subcommand::Registration dashboard_registration{
    {.name = "dashboard",
     .purpose = "Print the ssh command and the link that open the dashboard",
     .details = "Run the ssh command on your own machine, and open the link there. The key in the link allows only "
                "looking.",
     .examples = {{"On the login node", "weft dashboard --scheduler-file cluster.json"}},
     .run = print_dashboard_link}};
const Subcommand::Registration shutdown_registration{
    {.name = "shutdown",
     .purpose = "End a cluster",
     .details =
         "The scheduler and its workers exit, and jobs that weft submitted are cancelled. Clients that still wait "
         "get ConnectionLost.",
     .examples = {{"After the last program", "weft shutdown --scheduler-file cluster.json"}},
     .run = shutdown}};

}  // namespace
}  // namespace weft::detail::cli
