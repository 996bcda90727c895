#pragma once

#include <functional>
#include <set>
#include <vector>

#include "common/net/event_loop.hpp"
#include "scheduler/cluster/member.hpp"

namespace weft::detail::scheduler {

/// Collects the activity and output that members still hold, so that the last picture of a run is complete. Workers
/// are asked first, since they may print as they answer, and then their supervisors. Neither round waits long.
class FinalFlush {
 public:
  /// `ask` sends a member the flush request.
  FinalFlush(EventLoop& loop, std::function<void(MemberId)> ask, Duration round_timeout);

  /// Calls `done` when both rounds are over. If they have begun already, it only joins those who wait for them.
  void start(std::vector<MemberId> workers, std::vector<MemberId> supervisors, std::function<void()> done);
  /// The member has answered, or its connection has closed.
  void on_settled(MemberId member);

 private:
  void next_round();

  std::function<void(MemberId)> ask_;
  Duration round_timeout_;
  Timer timer_;
  std::vector<std::vector<MemberId>> rounds_left_;  // The next is last.
  std::set<MemberId> awaited_;
  std::vector<std::function<void()>> waiters_;
};

}  // namespace weft::detail::scheduler
