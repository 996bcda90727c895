#pragma once

#include <absl/container/node_hash_map.h>

#include <memory>
#include <mutex>
#include <string>

#include "common/net/connection.hpp"
#include "common/protocol/codec.hpp"
#include "transfer/push_ring.hpp"
#include "transfer/transports.hpp"

namespace weft::detail::transfer {

/// Pushes results to the data ports of other workers: through a PushRing within a node, and else over a connection.
/// It never waits. A result that cannot be sent at once is dropped, and reaches its reader through the scheduler.
class PushSender {
 public:
  PushSender(EventLoop& loop, const Transports& transports, Credentials credentials);
  PushSender(const PushSender&) = delete;
  PushSender& operator=(const PushSender&) = delete;
  ~PushSender();

  /// Connects to the data port, unless that has been tried within the last minute. Call it on the network thread.
  void connect(const std::string& address);
  /// Any thread may call it. Returns the connection, if the caller must flush that to complete the push.
  [[nodiscard]] std::shared_ptr<Connection> push(const std::string& address, TaskId id, const Bytes& value);

 private:
  struct Receiver {
    std::shared_ptr<Connection> connection;  // Null after a failure.
    std::unique_ptr<PushRing> ring;
    bool is_recent = true;  // It was made or used since the last expiry.
  };

  void on_frame(Receiver& receiver, Frame frame);
  void expire();

  EventLoop& loop_;
  const Transports& transports_;
  Credentials credentials_;
  Timer expiry_timer_;
  Decoder decoder_;

  std::mutex mutex_;  // Guards the fields below. It is taken after the session's lock, and before a connection's.
  absl::node_hash_map<std::string, Receiver> receivers_;
  Encoder encoder_;
};

}  // namespace weft::detail::transfer
