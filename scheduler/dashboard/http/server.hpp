#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "common/net/listener.hpp"
#include "scheduler/dashboard/http/message.hpp"

namespace weft::detail::dashboard {

/// An HTTP server on an event loop, with one request for each connection. It never blocks on a client, and it limits
/// the number of connections, their lifetime and the size of a request, so that no client can lock another out.
/// A server with a thread for each connection would be stalled by a few clients that send nothing.
class HttpServer {
 public:
  /// `arrived` is when the request's last header was read. A handler that returns no response defers the request.
  using Handler = std::function<std::optional<Response>(const Request&, Time arrived)>;

  /// Throws Error if it cannot listen.
  HttpServer(EventLoop& loop, const std::string& host, PortRange ports, Handler handler);
  ~HttpServer();

  [[nodiscard]] std::uint16_t port() const { return listener_.port(); }
  /// Calls the handler again for each deferred request.
  void retry_deferred();
  /// Whether some response has not been handed to the kernel in full.
  [[nodiscard]] bool is_writing() const;

 private:
  struct HttpConnection;
  using ConnectionPtr = std::shared_ptr<HttpConnection>;

  void accept(FileDescriptor descriptor);
  /// Closes the oldest connection that awaits no response, or else the oldest of all. Returns false if there is none.
  bool evict_one();
  void read(const ConnectionPtr& connection);
  void handle(const ConnectionPtr& connection);
  void respond(const ConnectionPtr& connection, Response response);
  void close(const ConnectionPtr& connection);
  void close_expired();

  EventLoop& loop_;
  Handler handler_;
  std::list<ConnectionPtr> connections_;  ///< Oldest first, which is also the order of their deadlines.
  Timer expiry_timer_;
  Listener listener_;
};

}  // namespace weft::detail::dashboard
