#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "common/net/event_loop.hpp"
#include "scheduler/dashboard/http/server.hpp"

namespace weft::detail::dashboard {

/// Serves /api/v1/ending. A scheduler's process may exit right after its run, long before a page polls again. So each
/// open page keeps one request waiting here, which is answered with the run's last state. It is used on the
/// dashboard's thread, except for `is_watched`.
class EndingRoute {
 public:
  /// `server` may still be empty, but not once a method is called.
  EndingRoute(EventLoop& loop, std::optional<HttpServer>& server);

  /// Defers the request until the run has ended, or until it is so old that the page is told to ask again.
  [[nodiscard]] std::optional<Response> serve(Time arrived);
  /// A page is about to ask, because it has just been loaded or answered.
  void expect_request();
  /// Whether a page is waiting, or is about to.
  [[nodiscard]] bool is_watched(Time now) const { return has_waiting_request_ || now < watched_until_.load(); }

  /// Answers all requests with this JSON. Calls `sent` once the answers are on their way, and no request is expected.
  void announce(std::string json, std::function<void()> sent);

 private:
  void on_timer();

  std::optional<HttpServer>& server_;
  Timer timer_;
  std::uint64_t deferrals_ = 0;
  /// A time limit alone would run out while the process is suspended, although the request still waits.
  std::atomic<bool> has_waiting_request_{false};
  std::atomic<Time> watched_until_{};
  Time expected_until_{};
  std::optional<std::string> json_;
  std::function<void()> sent_;
};

}  // namespace weft::detail::dashboard
