#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/net/address.hpp"
#include "common/protocol/messages.hpp"
#include "transfer/push_receiver.hpp"
#include "transfer/transports.hpp"

namespace weft::detail::transfer {

/// A worker's data port, from which other processes fetch its values, and to which workers push theirs. Values are sent
/// without being copied.
class DataServer {
 public:
  /// Passes one value to the server. It must be called on the network thread, once for each id, with a result that is
  /// in host memory or is `absent`.
  using Deliver = std::function<void(Result)>;

  /// The worker's callbacks for looking up values. The server calls them on the network thread.
  struct ValueSource {
    /// Returns the size of each value, or zero for an absent one, without reading it from a disk or a GPU.
    std::function<std::vector<std::uint64_t>(const TaskIds&)> sizes;
    /// Delivers each value, at once or later, in any order. Requesters get keep-alive messages in the meantime.
    std::function<void(const TaskIds&, const Deliver&)> supply;
  };

  /// Where the results go that other workers push. By default they are dropped.
  struct PushTarget {
    PushReceiver* rings;
    /// Called with the results that came over a connection, or with none if a ring has some.
    std::function<void(std::vector<Result>)> on_pushed;
  };

  struct Settings {
    std::string host;
    PortRange ports;
    Credentials credentials;
    /// The limit on the total size of the values of 1 MiB or more that have been requested from the source and not yet
    /// sent. A single value may exceed it.
    std::uint64_t max_bytes_in_flight = std::uint64_t{1} << 30;
    /// A requester is disconnected if it receives nothing for this long while others wait for its share of
    /// `max_bytes_in_flight`.
    Duration stall_timeout = std::chrono::seconds{15};
  };

  /// Starts listening. Throws Error if that fails.
  DataServer(EventLoop& loop, Transports& transports, const Settings& settings, ValueSource source,
             PushTarget pushes = {});
  ~DataServer();

  [[nodiscard]] std::uint16_t port() const;
  /// Calls `deliveries`, and batches the values that it passes to `Deliver` callbacks into shared frames.
  void deliver_together(const std::function<void()>& deliveries);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::detail::transfer
