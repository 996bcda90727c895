#pragma once

#include <list>
#include <memory>
#include <optional>

#include "common/net/listener.hpp"
#include "scheduler/dashboard/http_codec.hpp"

namespace weft::detail::dashboard {

/// The connections of an HTTP port, one request each. It never waits for a peer, and bounds their number, the size of
/// their requests and their time, so no peer can keep out another.
class HttpPort {
 public:
  /// Gets the time at which the request was complete. Without an answer, the request is held for `retry_held`.
  using Handler = std::function<std::optional<Response>(const Request&, Time arrived)>;

  /// Throws Error if it cannot listen.
  HttpPort(EventLoop& loop, const std::string& host, PortRange ports, Handler handler);
  ~HttpPort();

  [[nodiscard]] std::uint16_t port() const { return listener_.port(); }
  void retry_held();

 private:
  struct Visit;
  using VisitPtr = std::shared_ptr<Visit>;

  void admit(FileDescriptor descriptor);
  bool evict_one();
  void read(const VisitPtr& visit);
  void answer(const VisitPtr& visit);
  void write(const VisitPtr& visit, std::string reply);
  void end(const VisitPtr& visit);
  void end_overdue();

  EventLoop& loop_;
  Handler handler_;
  HttpCodec codec_;
  std::list<VisitPtr> visits_;  // Oldest first.
  Timer overdue_timer_;
  Listener listener_;
};

}  // namespace weft::detail::dashboard
