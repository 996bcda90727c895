#include "scheduler/dashboard/dashboard.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "scheduler/dashboard/access.hpp"
#include "scheduler/dashboard/http_port.hpp"
#include "scheduler/dashboard/metrics.hpp"
#include "scheduler/dashboard/page.hpp"
#include "scheduler/dashboard/tunnel.hpp"

namespace weft::detail::dashboard {
namespace {

using namespace std::chrono_literals;

constexpr int rest_per_cost = 50;
constexpr Duration min_rest = 10ms;
// A scheduler that was stopped in the middle of a snapshot seems to have spent all that time on it.
constexpr Duration longest_rest = 5s;
constexpr std::size_t lanes_per_page = 16;

Response json_response(std::string text) { return {.type = "application/json", .body = std::move(text)}; }

Response refusal() {
  return {.status = 401,
          .body =
              "This weft dashboard wants its key, and a key lasts only as long as its scheduler. Open the link that "
              "`weft dashboard` prints, or send the scheduler file's token as `Authorization: Bearer`.\n",
          .headers = {{"WWW-Authenticate", "Bearer"}}};
}

}  // namespace

class Dashboard::Site : public std::enable_shared_from_this<Site> {
 public:
  Site(EventLoop& scheduler_loop, const Settings& settings, const History& history, std::function<Snapshot()> describe)
      : access{settings.token},
        scheduler_loop_{scheduler_loop},
        history_{history},
        describe_{std::move(describe)},
        snapshot_timer_{loop, [this] { ask_scheduler(); }} {
    const auto handler = [this](const Request& request, Time arrived) { return serve(request, arrived); };
    const Address& wanted = settings.address;
    try {
      port.emplace(loop, wanted.host, PortRange{wanted.port, wanted.port}, handler);
    } catch (const Error&) {
      port.emplace(loop, wanted.host, PortRange{}, handler);
      log::info("port {} is taken, so the dashboard has port {}", wanted.port, port->port());
    }
  }

  EventLoop loop;
  const Access access;
  std::optional<HttpPort> port;

 private:
  std::optional<Response> serve(const Request& request, Time arrived) {
    std::optional<Response> response = route(request, arrived);
    if (response) response->headers.insert({{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
    return response;
  }

  std::optional<Response> route(const Request& request, Time arrived) {
    const std::string& path = request.path;
    if (request.method != "GET" && request.method != "HEAD")
      return Response{
          .status = 405, .body = "The dashboard is read-only. Use GET.\n", .headers = {{"Allow", "GET, HEAD"}}};
    if (path == "/health") return Response{.body = "ok\n"};
    if (!access.admits(request)) return refusal();
    if (path == "/")
      return Response{
          .type = "text/html; charset=utf-8", .body = live_page(), .headers = {{"Set-Cookie", access.cookie(request)}}};
    if (path == "/api/v1/stream") return stream(request);
    if (path == "/api/v1/logs") {
      return json_response(
          to_text({{"workers", history_.logs.workers()}, {"text", history_.logs.read(request.parameter("worker"))}}));
    }
    if (path != "/api/v1/status" && path != "/metrics")
      return Response{.status = 404, .body = "There is no such page. Try /, /health, /metrics or /api/v1/status.\n"};

    // An answer is never older than its question, and all who are waiting share the next snapshot.
    if (status_taken_ < arrived) {
      if (!std::exchange(snapshot_due_, true)) snapshot_timer_.set(rest_until_);
      return std::nullopt;
    }
    if (path != "/metrics") return json_response(status_);
    // By way of its text, in which names have been made valid UTF-8.
    if (metrics_.empty()) metrics_ = render_metrics(Json::parse(status_));
    return Response{.type = "text/plain; version=0.0.4; charset=utf-8", .body = metrics_};
  }

  Response stream(const Request& request) const {
    const Timeline::Query query{.whole_run = request.parameter("range") == "run",
                                .match = request.parameter("match"),
                                .offset = whole_integer<std::size_t>(request.parameter("offset")).value_or(0),
                                .limit = lanes_per_page};
    return json_response(to_text(history_.timeline.read(query, history_.seconds_at(Clock::now()))));
  }

  void ask_scheduler() {
    scheduler_loop_.post([weak = weak_from_this()] {
      const std::shared_ptr<Site> self = weak.lock();
      if (!self) return;
      const Time taken = Clock::now();
      self->loop.post(
          [site = self.get(), snapshot = self->describe_(), taken] { site->take_snapshot(snapshot, taken); });
    });
  }

  void take_snapshot(const Snapshot& snapshot, Time taken) {
    status_ = to_text(snapshot());
    metrics_.clear();
    status_taken_ = taken;
    rest_until_ = taken + std::clamp((Clock::now() - taken) * rest_per_cost, min_rest, longest_rest);
    snapshot_due_ = false;
    port->retry_held();
  }

  EventLoop& scheduler_loop_;
  const History& history_;
  std::function<Snapshot()> describe_;
  Timer snapshot_timer_;
  bool snapshot_due_ = false;
  Time rest_until_{};
  Time status_taken_{};
  std::string status_;
  std::string metrics_;
};

Dashboard::Dashboard(EventLoop& scheduler_loop, const Settings& settings, const History& history,
                     std::function<Snapshot()> describe)
    : site_{std::make_shared<Site>(scheduler_loop, settings, history, std::move(describe))},
      port_{site_->port->port()},
      ssh_command_{dashboard::ssh_command({{settings.address.host, port_}, full_host_name(), settings.login_host},
                                          current_environment())},
      link_{fmt::format("http://localhost:{}/?key={}", local_port(port_), site_->access.view_key())} {
  site_->loop.start_thread("weft-dashboard");
}

Dashboard::~Dashboard() { site_->loop.stop(); }

}  // namespace weft::detail::dashboard
