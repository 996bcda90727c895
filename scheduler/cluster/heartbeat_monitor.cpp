#include "scheduler/cluster/heartbeat_monitor.hpp"

#include <utility>

namespace weft::detail::scheduler {

void HeartbeatMonitor::restart(Member& member, Duration until_tick) {
  stop(member);
  member.last_heard = clock_ + until_tick;
  members_.push_back(member);
}

void HeartbeatMonitor::stop(Member& member) {
  if (is_monitored(member)) members_.erase(member);
}

// Only the members that have missed a heartbeat are examined. Such a member may be in the middle of sending a long
// frame, which the probe detects.
std::vector<MemberId> HeartbeatMonitor::tick(Duration elapsed, const ActivityProbe& has_activity) {
  clock_ += elapsed;
  std::vector<MemberId> timed_out;
  for (Member* next = members_.front(); next != nullptr && has_missed_heartbeat(*next);) {
    Member& member = *std::exchange(next, members_.after(*next));
    if (has_activity(member.id))
      restart(member, {});
    else if (has_timed_out(member))
      timed_out.push_back(member.id);
  }
  return timed_out;
}

}  // namespace weft::detail::scheduler
