#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/net/address.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/frame.hpp"
#include "common/net/handshake.hpp"
#include "common/os/file_descriptor.hpp"

namespace weft::detail {

/// How long a peer has to connect and authenticate, unless the worker ttl is shorter.
inline constexpr Duration handshake_limit = std::chrono::seconds{10};

/// An authenticated TCP connection that carries frames. It lives until it is closed.
class Connection {
 public:
  struct Ending {
    std::string reason;
    bool refused = false;  ///< The peer has the wrong token or version.
    bool misbehaved = false;
    bool connection_refused = false;
  };

  /// Called on the loop's thread. `frame` may throw ProtocolError, which closes the connection.
  struct Handlers {
    std::function<void()> opened{};
    std::function<void(Frame)> frame{};
    std::function<void()> drained{};              ///< All queued bytes have been written.
    std::function<void(const Ending&)> closed{};  ///< Called once, unless `close` is called first.
  };

  /// Connects to a listener. Frames may be sent at once: they are queued until the handshake is over.
  [[nodiscard]] static std::shared_ptr<Connection> dial(EventLoop& loop, const Address& address,
                                                        const Credentials& credentials, Duration limit,
                                                        Handlers handlers);
  [[nodiscard]] static std::shared_ptr<Connection> accept(EventLoop& loop, FileDescriptor socket,
                                                          const Credentials& credentials,
                                                          const std::string& browser_hint, Duration limit,
                                                          Handlers handlers);

  virtual ~Connection() = default;

  // Any thread may call these four. `flush` writes on the caller's thread, so that a single message wakes no other
  // thread.
  virtual void queue(FrameParts frame) = 0;
  virtual void flush() = 0;
  void send(FrameParts frame) {
    queue(std::move(frame));
    flush();
  }
  [[nodiscard]] virtual std::size_t backlog() const = 0;

  virtual void close() = 0;
  /// Calls no more handlers, and closes once the peer has read what is queued, or after a second.
  virtual void close_gracefully() = 0;
  /// While reading is paused, TCP's flow control slows the peer down.
  virtual void pause_reading(bool paused) = 0;
  /// Turns TCP keepalive on, so that the connection ends if the peer's machine stops answering for about this long.
  virtual void enable_keepalive(Duration limit) = 0;

  /// Whether any bytes have arrived since the last call.
  [[nodiscard]] virtual bool take_activity() = 0;
  [[nodiscard]] virtual Address local_address() const = 0;
  [[nodiscard]] virtual std::string peer_text() const = 0;
};

}  // namespace weft::detail
