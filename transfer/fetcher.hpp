#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "common/protocol/messages.hpp"
#include "transfer/transports.hpp"

namespace weft::detail {

/// Asks workers' data ports for values. Every order ends in a delivery or a failure.
class Fetcher {
 public:
  struct Handlers {
    std::function<void(std::vector<Result>&)> delivered;
    std::function<void(const TaskIds&)> failed;
  };

  /// A holder that sends nothing for `stall_limit` has failed.
  Fetcher(EventLoop& loop, Transports& transports, Credentials credentials, Duration stall_limit, Handlers handlers);
  ~Fetcher();

  void fetch(const std::vector<FetchOrder>& orders);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::detail
