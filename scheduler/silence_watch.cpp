#include "scheduler/silence_watch.hpp"

namespace weft::detail {

void SilenceWatch::heard(Member& member, Duration until_tick) {
  forget(member);
  (void)member.connection->take_activity();
  member.last_heard = clock_ + until_tick;
  members_.push_back(member);
}

void SilenceWatch::forget(Member& member) {
  if (List<Member>::linked(member)) members_.erase(member);
}

// Members beat five times within the limit. One that misses a beat may be in the middle of a long frame.
std::vector<Acceptor::Number> SilenceWatch::tick(Duration elapsed) {
  clock_ += elapsed;
  std::vector<Acceptor::Number> silent;
  for (Member* next = members_.front(); next != nullptr && clock_ - next->last_heard > limit_ / 4;) {
    Member& member = *std::exchange(next, members_.after(*next));
    if (member.connection->take_activity())
      heard(member, {});
    else if (is_silent(member))
      silent.push_back(member.number);
  }
  return silent;
}

}  // namespace weft::detail
