#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "common/base/time.hpp"
#include "common/profile/stack_profile.hpp"
#include "scheduler/dashboard/http/message.hpp"

namespace weft::detail::dashboard {

/// Answers /api/v1/profile. A request has its worker sampled for some seconds, and is answered with the samples that
/// arrive meanwhile. Nothing is kept once it has been answered. This class does no I/O.
class ProfileRoute {
 public:
  /// Asks a worker to sample its stacks for so long.
  using Start = std::function<void(const std::string& worker, Duration)>;

  explicit ProfileRoute(Start start) : start_{std::move(start)} {}

  /// Gives no response while it collects. Call it again with the same `arrived` at `next_deadline`, and after
  /// `on_unknown_worker`.
  [[nodiscard]] std::optional<Response> serve(const Request& request, Time arrived, Time now);
  /// `bytes` is an encoded StackProfile.
  void on_samples(const std::string& worker, const std::string& bytes);
  void on_unknown_worker(const std::string& worker);

  /// Forgets the requests that were due by `now` and have not been served, since their connections have closed.
  void expire(Time now);
  [[nodiscard]] Time next_deadline() const;

 private:
  struct Collection {
    Time deadline;
    bool is_worker_unknown = false;
    StackProfile profile{};
  };

  Start start_;
  std::map<std::pair<std::string, Time>, Collection> collections_;  // By the worker, and when the request arrived.
};

}  // namespace weft::detail::dashboard
