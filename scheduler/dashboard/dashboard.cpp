#include "scheduler/dashboard/dashboard.hpp"

#include <fmt/core.h>

#include <future>
#include <nlohmann/json.hpp>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "scheduler/dashboard/ending_route.hpp"
#include "scheduler/dashboard/http/access.hpp"
#include "scheduler/dashboard/http/server.hpp"
#include "scheduler/dashboard/profile/profile_route.hpp"
#include "scheduler/dashboard/render/metrics.hpp"
#include "scheduler/dashboard/render/page.hpp"
#include "scheduler/dashboard/render/report.hpp"
#include "scheduler/dashboard/snapshot_throttle.hpp"
#include "scheduler/dashboard/tunnel.hpp"

namespace weft::detail::dashboard {
namespace {

constexpr std::size_t lanes_per_page = 16;
// The process cannot exit while its last state crosses a slow tunnel, so pages get less of it than a report does.
constexpr SavedRunLimits ending_limits{.lanes = 256, .log_bytes = std::size_t{1} << 20};
constexpr Duration ending_timeout = std::chrono::seconds{1};

Response json_response(std::string text) { return {.content_type = "application/json", .body = std::move(text)}; }

Response unauthorized() {
  return {.status = 401,
          .body =
              "This weft dashboard needs its key, and a key lasts only as long as its scheduler. Open the link that "
              "`weft dashboard` prints, or send the scheduler file's token as `Authorization: Bearer`.\n",
          .headers = {{"WWW-Authenticate", "Bearer"}}};
}

}  // namespace

/// The dashboard's event loop, its HTTP server and its routes. After construction it runs on that loop's thread, except
/// for the handlers that it posts to the scheduler.
class Dashboard::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(EventLoop& scheduler_loop, const Settings& settings, const History& history,
       std::function<Snapshot()> take_snapshot, StartProfile start_profile)
      : access{settings.token},
        scheduler_loop_{scheduler_loop},
        history_{history},
        take_snapshot_{std::move(take_snapshot)},
        start_profile_{std::move(start_profile)},
        snapshot_timer_{loop, [this] { request_snapshot(); }} {
    const auto handler = [this](const Request& request, Time arrived) { return serve(request, arrived); };
    const Address& address = settings.address;
    try {
      server.emplace(loop, address.host, PortRange{address.port, address.port}, handler);
    } catch (const Error&) {
      server.emplace(loop, address.host, PortRange{}, handler);
      log::info("port {} is taken, so the dashboard has port {}", address.port, server->port());
    }
  }

  /// Called on the scheduler's thread.
  void announce_ending(const Json& status) {
    const auto sent = std::make_shared<std::promise<void>>();
    const std::future<void> done = sent->get_future();
    loop.post([this, sent, json = to_text(saved_run(status, history_, ending_limits))]() mutable {
      ending.announce(std::move(json), [sent] { sent->set_value(); });
    });
    done.wait_for(ending_timeout);
  }

  EventLoop loop;
  const AccessControl access;
  std::optional<HttpServer> server;
  EndingRoute ending{loop, server};
  ProfileRoute profiles{[this](const std::string& worker, Duration duration) { request_profile(worker, duration); }};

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
    if (!access.is_authorized(request)) return unauthorized();
    if (path == "/") {
      ending.expect_request();
      return Response{.content_type = "text/html; charset=utf-8",
                      .body = live_page(),
                      .headers = {{"Set-Cookie", access.cookie(request)}}};
    }
    if (path == "/api/v1/stream") return stream(request);
    if (path == "/api/v1/profile") return profiles.serve(request, arrived, Clock::now());
    if (path == "/api/v1/lines") return lines(request);
    if (path == "/api/v1/ending") return ending.serve(arrived);
    if (path == "/api/v1/logs") {
      return json_response(
          to_text({{"workers", history_.logs.workers()}, {"text", history_.logs.read(request.parameter("worker"))}}));
    }
    if (path != "/api/v1/status" && path != "/metrics")
      return Response{.status = 404, .body = "There is no such page. Try /, /health, /metrics or /api/v1/status.\n"};

    if (!throttle_.is_fresh_for(arrived)) {
      if (const std::optional<Time> when = throttle_.request()) snapshot_timer_.set(*when);
      return std::nullopt;
    }
    if (path != "/metrics") return json_response(status_text_);
    // The metrics are made from the JSON text, because invalid UTF-8 in names has been replaced there.
    if (metrics_text_.empty()) metrics_text_ = render_metrics(Json::parse(status_text_));
    return Response{.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = metrics_text_};
  }

  Response stream(const Request& request) const {
    const TaskStream::Query query{.whole_run = request.parameter("range") == "run",
                                  .match = request.parameter("match"),
                                  .offset = whole_integer<std::size_t>(request.parameter("offset")).value_or(0),
                                  .limit = lanes_per_page};
    return json_response(to_text(history_.task_stream.read(query, history_.seconds_at(Clock::now()))));
  }

  Response lines(const Request& request) const {
    return json_response(
        to_text(history_.logs.find({.worker = request.parameter("worker"),
                                    .search = request.parameter("search"),
                                    .after = whole_integer<std::uint64_t>(request.parameter("after")).value_or(0)})));
  }

  // The scheduler's thread only copies its state, and the JSON is built here. The pointer is weak because the dashboard
  // may be destroyed before the scheduler's loop runs the handler.
  void request_snapshot() {
    scheduler_loop_.post([weak = weak_from_this()] {
      const std::shared_ptr<Impl> self = weak.lock();
      if (!self) return;
      const Time taken = Clock::now();
      self->loop.post(
          [impl = self.get(), snapshot = self->take_snapshot_(), taken] { impl->on_snapshot(snapshot, taken); });
    });
  }

  void on_snapshot(const Snapshot& snapshot, Time taken) {
    status_text_ = to_text(snapshot());
    metrics_text_.clear();
    throttle_.on_snapshot(taken, Clock::now());
    server->retry_deferred();
  }

  void request_profile(const std::string& worker, Duration duration) {
    profile_timer_.set(profiles.next_deadline());
    scheduler_loop_.post([weak = weak_from_this(), worker, duration] {
      const std::shared_ptr<Impl> self = weak.lock();
      if (!self || (self->start_profile_ && self->start_profile_(worker, duration))) return;
      self->loop.post([impl = self.get(), worker] {
        impl->profiles.on_unknown_worker(worker);
        impl->answer_profiles();
      });
    });
  }

  void answer_profiles() {
    const Time now = Clock::now();
    server->retry_deferred();
    profiles.expire(now);
    profile_timer_.set(profiles.next_deadline());
  }

  EventLoop& scheduler_loop_;
  const History& history_;
  std::function<Snapshot()> take_snapshot_;
  StartProfile start_profile_;
  Timer snapshot_timer_;
  Timer profile_timer_{loop, [this] { answer_profiles(); }};
  SnapshotThrottle throttle_;
  std::string status_text_;   ///< The JSON of the latest snapshot.
  std::string metrics_text_;  ///< The metrics of the latest snapshot. Empty until a request asks for them.
};

Dashboard::Dashboard(EventLoop& scheduler_loop, const Settings& settings, const History& history,
                     std::function<Snapshot()> take_snapshot, StartProfile start_profile)
    : impl_{std::make_shared<Impl>(scheduler_loop, settings, history, std::move(take_snapshot),
                                   std::move(start_profile))},
      port_{impl_->server->port()},
      ssh_command_{dashboard::ssh_command({{settings.address.host, port_}, full_host_name(), settings.login_host},
                                          current_environment())},
      link_{fmt::format("http://localhost:{}/?key={}", local_port(port_), impl_->access.view_key())} {
  impl_->loop.start_thread("weft-dashboard");
}

Dashboard::~Dashboard() { impl_->loop.stop(); }

void Dashboard::add_profile(const std::string& worker, const std::string& samples) {
  impl_->loop.post([impl = impl_.get(), worker, samples] { impl->profiles.on_samples(worker, samples); });
}

bool Dashboard::is_watched() const { return impl_->ending.is_watched(Clock::now()); }

void Dashboard::announce_ending(const Json& status) {
  if (is_watched()) impl_->announce_ending(status);
}

}  // namespace weft::detail::dashboard
