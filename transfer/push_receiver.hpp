#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "common/net/acceptor.hpp"
#include "common/protocol/messages.hpp"
#include "transfer/push_ring.hpp"

namespace weft::detail::transfer {

/// The rings through which the other workers of the node push results to this one. Any thread may call any method.
class PushReceiver {
 public:
  /// Makes a ring for the sender on this connection. Returns nothing if the system refuses.
  [[nodiscard]] std::optional<ShmHandle> add_ring(Acceptor::Number connection);
  void remove_ring(Acceptor::Number connection);

  [[nodiscard]] bool has_rings() const { return has_rings_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool has_pushes() const;
  /// `receive` must not call this object.
  void read_all(const PushRing::Receive& receive);
  /// As in PushRing.
  void request_wakeup(bool wanted);

 private:
  mutable std::mutex mutex_;  // It is taken after the session's lock.
  std::map<Acceptor::Number, PushRing> rings_;
  std::atomic<bool> has_rings_{false};
};

}  // namespace weft::detail::transfer
