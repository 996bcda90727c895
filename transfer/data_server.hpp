#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/net/address.hpp"
#include "common/protocol/messages.hpp"
#include "transfer/transports.hpp"

namespace weft::detail {

/// A worker's data port, where others fetch its values. It sends them without a copy.
class DataServer {
 public:
  /// To be called on the network thread, once for each id, with the value in host memory or else `absent`.
  using Deliver = std::function<void(Result)>;

  /// Called on the network thread.
  struct Supplier {
    /// The size of each value, wherever it lies, without fetching it. Zero for one that is absent.
    std::function<std::vector<std::uint64_t>(const TaskIds&)> sizes;
    /// Delivers each value, at once or later, in any order. Callers are told to wait for as long as that takes.
    std::function<void(const TaskIds&, const Deliver&)> supply;
  };

  struct Settings {
    std::string host;
    PortRange ports;
    Credentials credentials;
    /// Of values of 1 MiB or more, it asks for this much, or for one, until what it has been given has left.
    std::uint64_t max_bytes_in_flight = std::uint64_t{1} << 30;
    /// A caller that takes nothing for this long, while others wait for its share of those bytes, is cut off.
    Duration stuck_limit = std::chrono::seconds{15};
  };

  /// Throws Error if it cannot listen.
  DataServer(EventLoop& loop, Transports& transports, const Settings& settings, Supplier supplier);
  ~DataServer();

  [[nodiscard]] std::uint16_t port() const;
  /// Calls `deliveries`, and lets the late values that it delivers share their frames.
  void deliver_together(const std::function<void()>& deliveries);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::detail
