#include "scheduler/dashboard/ending_route.hpp"

#include <utility>

namespace weft::detail::dashboard {
namespace {

using namespace std::chrono_literals;

// Shorter than the lifetime of a connection, and than the timeouts of common proxies.
constexpr Duration max_wait = 15s;
constexpr Duration check_interval = 1s;
// How long a page may take to send its next request.
constexpr Duration request_delay = 500ms;

}  // namespace

EndingRoute::EndingRoute(EventLoop& loop, std::optional<HttpServer>& server)
    : server_{server}, timer_{loop, [this] { on_timer(); }} {}

std::optional<Response> EndingRoute::serve(Time arrived) {
  if (json_) return Response{.content_type = "application/json", .body = *json_};
  const Time now = Clock::now();
  if (now - arrived >= max_wait) {
    expect_request();
    return Response{.content_type = "application/json", .body = "null"};
  }
  ++deferrals_;
  has_waiting_request_ = true;
  watched_until_ = now + 2 * check_interval;
  timer_.set(check_interval);
  return std::nullopt;
}

void EndingRoute::expect_request() {
  expected_until_ = Clock::now() + request_delay;
  watched_until_ = std::max(watched_until_.load(), expected_until_);
}

void EndingRoute::announce(std::string json, std::function<void()> sent) {
  json_ = std::move(json);
  sent_ = std::move(sent);
  on_timer();
}

void EndingRoute::on_timer() {
  const std::uint64_t deferrals_before = deferrals_;
  server_->retry_deferred();
  has_waiting_request_ = deferrals_ != deferrals_before;
  if (!sent_) return;
  if (server_->is_writing() || Clock::now() < expected_until_) return timer_.set(1ms);
  std::exchange(sent_, {})();
}

}  // namespace weft::detail::dashboard
