#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "common/containers/list.hpp"
#include "scheduler/cluster/member.hpp"

namespace weft::detail::scheduler {

/// Returns whether any bytes have arrived on a member's connection since its last frame or the last such call.
using ActivityProbe = std::function<bool(MemberId)>;

/// Finds the members that have been silent for too long, without looking at the others. Its clock is the sum of the
/// tick intervals, so a scheduler that was itself suspended does not drop every member when it resumes.
class HeartbeatMonitor {
 public:
  explicit HeartbeatMonitor(Duration timeout) : timeout_{timeout} {}

  /// Starts or restarts the member's timeout. It counts from the next tick, which is at most `until_tick` away.
  void restart(Member& member, Duration until_tick);
  void stop(Member& member);
  /// Advances the clock, and returns the members that have timed out.
  [[nodiscard]] std::vector<MemberId> tick(Duration elapsed, const ActivityProbe& has_activity);

  [[nodiscard]] static bool is_monitored(const Member& member) { return List<Member>::linked(member); }
  [[nodiscard]] Duration silence_of(const Member& member) const { return clock_ - member.last_heard; }
  /// Members send five heartbeats per timeout.
  [[nodiscard]] bool has_missed_heartbeat(const Member& member) const { return silence_of(member) > timeout_ / 4; }
  /// However long the timeout is, members send a heartbeat at least every four seconds.
  [[nodiscard]] bool is_unusually_silent(const Member& member) const {
    return silence_of(member) > std::min<Duration>(timeout_ / 2, std::chrono::seconds{5});
  }
  [[nodiscard]] bool has_timed_out(const Member& member) const { return silence_of(member) >= timeout_; }

 private:
  Duration timeout_;
  Duration clock_{};
  List<Member> members_;  // The member that has been silent longest is first.
};

}  // namespace weft::detail::scheduler
