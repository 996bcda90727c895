#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "common/net/connection.hpp"
#include "common/net/listener.hpp"

namespace weft::detail {

/// A listening port that authenticates. Its owner is told only of connections that have proved that they know the
/// token.
class Acceptor {
 public:
  using Number = std::uint64_t;

  struct Settings {
    std::string host;
    PortRange ports;
    Credentials credentials;
    Duration limit;  ///< The time that a peer has for the handshake.
    std::string browser_hint;
  };

  struct Handlers {
    std::function<void(Number, std::shared_ptr<Connection>)> opened;
    std::function<void(Number, Frame)> frame;
    std::function<void(Number)> drained;
    std::function<void(Number, const Connection::Ending&)> closed;
  };

  /// Throws Error if it cannot listen.
  Acceptor(EventLoop& loop, Settings settings, Handlers handlers);
  ~Acceptor();

  [[nodiscard]] std::uint16_t port() const { return listener_.port(); }

 private:
  void accept(FileDescriptor socket);
  bool evict_oldest_unauthenticated();

  EventLoop& loop_;
  Settings settings_;
  Handlers handlers_;
  std::map<Number, std::shared_ptr<Connection>> unauthenticated_;
  Number last_number_ = 0;
  Time next_warning_{};
  Listener listener_;
};

}  // namespace weft::detail
