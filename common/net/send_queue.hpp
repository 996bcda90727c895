#pragma once

#include <deque>
#include <memory>

#include "common/net/frame.hpp"
#include "common/net/tls.hpp"

namespace weft::detail {

/// The bytes that a connection has yet to write. Frames wait until the handshake is over, and are encrypted a piece
/// at a time, so a large value is never copied whole.
class SendQueue {
 public:
  /// Adds bytes that are sent unencrypted, ahead of any frame.
  void add_raw(FrameParts parts);
  void add_frame(FrameParts parts);
  /// Starts sending frames, through `tls` if that is not null.
  void open(Tls* tls);

  enum class Progress : std::uint8_t { drained, blocked, broken };
  /// Writes without blocking. It stops after a bounded amount, so that other work on the thread is not delayed.
  [[nodiscard]] Progress write_to(int socket);

  [[nodiscard]] std::size_t backlog() const { return raw_.bytes + frames_.bytes; }

 private:
  struct Queue {
    std::deque<Bytes> parts;
    std::size_t offset = 0;
    std::size_t bytes = 0;

    void add(Bytes part);
    void consume(std::size_t count);
  };

  void encrypt_some();

  Queue raw_;
  Queue frames_;
  bool open_ = false;
  Tls* tls_ = nullptr;
};

}  // namespace weft::detail
