#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "common/protocol/messages.hpp"
#include "transfer/transports.hpp"

namespace weft::detail::transfer {

/// Fetches values from workers' data ports. Every FetchOrder ends in a call of `delivered` or `failed`. All calls are
/// on the network thread.
class Fetcher {
 public:
  struct Handlers {
    std::function<void(std::vector<Result>&)> delivered;
    std::function<void(const TaskIds&)> failed;
  };

  /// A fetch fails if the worker that holds the value sends nothing for `stall_timeout`.
  Fetcher(EventLoop& loop, Transports& transports, Credentials credentials, Duration stall_timeout, Handlers handlers);
  ~Fetcher();

  void fetch(const std::vector<FetchOrder>& orders);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::detail::transfer
