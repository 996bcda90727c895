#include "scheduler/server/final_flush.hpp"

#include <utility>

namespace weft::detail::scheduler {

FinalFlush::FinalFlush(EventLoop& loop, std::function<void(MemberId)> ask, Duration round_timeout)
    : ask_{std::move(ask)}, round_timeout_{round_timeout}, timer_{loop, [this] { next_round(); }} {}

void FinalFlush::start(std::vector<MemberId> workers, std::vector<MemberId> supervisors, std::function<void()> done) {
  waiters_.push_back(std::move(done));
  if (waiters_.size() > 1) return;
  rounds_left_ = {std::move(supervisors), std::move(workers)};
  next_round();
}

// The timer goes on to the next round, so that no waiter runs in the middle of a connection's handler.
void FinalFlush::on_settled(MemberId member) {
  for (std::vector<MemberId>& round : rounds_left_) std::erase(round, member);
  if (awaited_.erase(member) != 0 && awaited_.empty()) timer_.set(Time{});
}

void FinalFlush::next_round() {
  awaited_.clear();
  while (awaited_.empty() && !rounds_left_.empty()) {
    awaited_.insert(rounds_left_.back().begin(), rounds_left_.back().end());
    rounds_left_.pop_back();
  }
  if (awaited_.empty()) {
    for (const std::function<void()>& done : std::exchange(waiters_, {})) done();
    return;
  }
  timer_.set(round_timeout_);
  for (const MemberId member : std::set{awaited_}) ask_(member);
}

}  // namespace weft::detail::scheduler
