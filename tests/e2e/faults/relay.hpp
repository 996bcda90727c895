#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/e2e/faults/sockets.hpp"

namespace e2e {

/// A TCP proxy between a test's own peers and its server, to record what crosses the wire and to disturb it.
class Relay {
 public:
  explicit Relay(int server_port);
  ~Relay() { stop(); }

  [[nodiscard]] int port() const { return listener_.port(); }

  /// What has passed in either direction, until `stop_reading_server`.
  [[nodiscard]] std::string transcript() const;
  /// Sends bytes to the server on every connection, as if the peer had.
  void inject(const std::string& bytes) const;
  void stop_reading_server() { stalled_ = true; }
  /// Ends every connection.
  void stop();

 private:
  struct Link {
    Connection peer;
    Connection server;
  };

  void accept_all(int server_port);
  void forward(const Connection& from, const Connection& to, bool from_server);

  Listener listener_;
  std::atomic<bool> stalled_{false};
  std::atomic<bool> stopping_{false};
  mutable std::mutex mutex_;
  std::list<Link> links_;
  std::string transcript_;
  std::vector<std::thread> forwarders_;
  std::thread acceptor_;
};

}  // namespace e2e
