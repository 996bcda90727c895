#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/os/file_descriptor.hpp"
#include "tests/e2e/support/waiting.hpp"

/// Plain TCP on 127.0.0.1, for talking to the servers that a test has started.
namespace e2e {

class Connection {
 public:
  /// Throws if nothing listens there.
  explicit Connection(int port);
  explicit Connection(weft::detail::FileDescriptor socket) : socket_{std::move(socket)} {}

  /// False if the connection has ended.
  bool send(std::string_view bytes) const;
  /// Waits for some bytes. None means that the connection has ended.
  [[nodiscard]] std::string receive() const;
  /// Everything up to the peer's closing. Throws if that takes longer than `limit`.
  std::string await_close(std::chrono::milliseconds limit = connect_timeout) const;

  void stop_sending() const;
  /// Also wakes the threads that are sending or receiving.
  void hang_up() const;

 private:
  weft::detail::FileDescriptor socket_;
};

class Listener {
 public:
  /// Zero stands for any free port. Throws if the port is taken.
  explicit Listener(int port = 0);

  [[nodiscard]] int port() const;
  [[nodiscard]] std::optional<Connection> accept(std::chrono::milliseconds limit = connect_timeout) const;

 private:
  weft::detail::FileDescriptor socket_;
};

/// A port that refuses connections, and that no other test can take meanwhile.
class ClosedPort {
 public:
  ClosedPort();
  [[nodiscard]] int port() const;

 private:
  weft::detail::FileDescriptor socket_;
};

/// The first of `count` free ports in a row, below those that the kernel hands out by itself.
[[nodiscard]] int free_ports(int count);

/// What each side sends first.
[[nodiscard]] std::string preamble(std::uint16_t version = 2);
[[nodiscard]] std::string frame_header(std::uint32_t length, std::uint32_t attachments);

}  // namespace e2e
