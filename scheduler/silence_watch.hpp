#pragma once

#include <vector>

#include "common/containers/list.hpp"
#include "scheduler/member.hpp"

namespace weft::detail {

/// Finds the members that have fallen silent, without looking at those that have not. Silence is counted in ticks, so
/// a scheduler that was itself stopped does not drop everyone when it wakes.
class SilenceWatch {
 public:
  explicit SilenceWatch(Duration limit) : limit_{limit} {}

  /// Starts to watch it, or starts again. Its silence counts from the next tick, which is that far off at most.
  void heard(Member& member, Duration until_tick);
  void forget(Member& member);
  /// Returns those that have now been silent for the limit.
  [[nodiscard]] std::vector<Acceptor::Number> tick(Duration elapsed);
  [[nodiscard]] bool is_silent(const Member& member) const { return clock_ - member.last_heard >= limit_; }

 private:
  Duration limit_;
  Duration clock_{};
  List<Member> members_;  // The longest silent first.
};

}  // namespace weft::detail
