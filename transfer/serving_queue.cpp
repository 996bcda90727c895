#include "transfer/serving_queue.hpp"

#include <algorithm>

namespace weft::detail::transfer {
namespace {

// Returns how much of the small-value allowance a request uses. Even an absent value takes a row in a frame.
std::uint64_t charge_of(const ServingQueue::Request& request) { return request.size + 64; }

}  // namespace

void ServingQueue::add(const Request& request) {
  RequesterQueue& queue = queues_[request.requester];
  (request.large() ? queue.large : queue.small).push_back(request);
}

std::vector<ServingQueue::Request> ServingQueue::admit() {
  std::vector<Request> admitted;
  for (auto& [requester, queue] : queues_) {
    for (; !queue.small.empty() && queue.small_charge + charge_of(queue.small.front()) <= small_allowance;
         queue.small.pop_front())
      queue.small_charge += charge_of(admitted.emplace_back(queue.small.front()));
  }
  for (auto next = next_in_turn(); next != queues_.end() && large_count_ < max_large; next = next_in_turn()) {
    RequesterQueue& queue = next->second;
    turn_ = next->first;  // The requester keeps its turn until its value fits, or smaller values would starve it.
    if (large_count_ != 0 && large_bytes_ + queue.large.front().size > budget_) break;
    large_bytes_ += admitted.emplace_back(queue.large.front()).size;
    queue.large.pop_front();
    ++large_count_;
    ++queue.large_in_flight;
    ++turn_;
  }
  return admitted;
}

ServingQueue::Queues::iterator ServingQueue::next_in_turn() {
  const auto wants_turn = [](const auto& entry) { return entry.second.wants_turn(); };
  const auto later = std::find_if(queues_.lower_bound(turn_), queues_.end(), wants_turn);
  return later != queues_.end() ? later : std::find_if(queues_.begin(), queues_.end(), wants_turn);
}

void ServingQueue::finish(const Request& request) {
  const auto queue = queues_.find(request.requester);
  if (request.large()) {
    large_bytes_ -= request.size;
    --large_count_;
    --queue->second.large_in_flight;
  } else {
    queue->second.small_charge -= charge_of(request);
  }
  forget_if_idle(queue);
}

void ServingQueue::drop(Requester requester) {
  const auto queue = queues_.find(requester);
  if (queue == queues_.end()) return;
  queue->second.small.clear();
  queue->second.large.clear();
  forget_if_idle(queue);
}

void ServingQueue::forget_if_idle(Queues::iterator queue) {
  const auto& [small, large, small_charge, large_in_flight] = queue->second;
  if (small.empty() && large.empty() && small_charge == 0 && large_in_flight == 0) queues_.erase(queue);
}

std::size_t ServingQueue::waiting(Requester requester) const {
  const auto queue = queues_.find(requester);
  return queue == queues_.end() ? 0 : queue->second.small.size() + queue->second.large.size();
}

bool ServingQueue::blocks_others(Requester requester) const {
  const auto queue = queues_.find(requester);
  return queue != queues_.end() && queue->second.large_in_flight != 0 &&
         std::ranges::any_of(queues_,
                             [&](const auto& other) { return other.first != requester && other.second.wants_turn(); });
}

}  // namespace weft::detail::transfer
