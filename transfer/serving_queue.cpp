#include "transfer/serving_queue.hpp"

#include <algorithm>

namespace weft::detail {
namespace {

// Even an absent value takes a row.
std::uint64_t charge_of(const ServingQueue::Ticket& ticket) { return ticket.size + 64; }

}  // namespace

void ServingQueue::add(const Ticket& ticket) {
  Line& line = lines_[ticket.caller];
  (ticket.large() ? line.large : line.small).push_back(ticket);
}

std::vector<ServingQueue::Ticket> ServingQueue::admit() {
  std::vector<Ticket> admitted;
  for (auto& [caller, line] : lines_) {
    for (; !line.small.empty() && line.small_charge + charge_of(line.small.front()) <= small_allowance;
         line.small.pop_front())
      line.small_charge += charge_of(admitted.emplace_back(line.small.front()));
  }
  for (auto next = next_in_turn(); next != lines_.end() && large_count_ < max_large; next = next_in_turn()) {
    Line& line = next->second;
    turn_ = next->first;  // It keeps its turn until it fits, or smaller values would starve it.
    if (large_count_ != 0 && large_bytes_ + line.large.front().size > budget_) break;
    large_bytes_ += admitted.emplace_back(line.large.front()).size;
    line.large.pop_front();
    ++large_count_;
    ++line.large_in_hand;
    ++turn_;
  }
  return admitted;
}

ServingQueue::Lines::iterator ServingQueue::next_in_turn() {
  const auto wants_turn = [](const auto& entry) { return entry.second.wants_turn(); };
  const auto later = std::find_if(lines_.lower_bound(turn_), lines_.end(), wants_turn);
  return later != lines_.end() ? later : std::find_if(lines_.begin(), lines_.end(), wants_turn);
}

void ServingQueue::finish(const Ticket& ticket) {
  const auto line = lines_.find(ticket.caller);
  if (ticket.large()) {
    large_bytes_ -= ticket.size;
    --large_count_;
    --line->second.large_in_hand;
  } else {
    line->second.small_charge -= charge_of(ticket);
  }
  forget_if_idle(line);
}

void ServingQueue::drop(Caller caller) {
  const auto line = lines_.find(caller);
  if (line == lines_.end()) return;
  line->second.small.clear();
  line->second.large.clear();
  forget_if_idle(line);
}

void ServingQueue::forget_if_idle(Lines::iterator line) {
  const auto& [small, large, small_charge, large_in_hand] = line->second;
  if (small.empty() && large.empty() && small_charge == 0 && large_in_hand == 0) lines_.erase(line);
}

std::size_t ServingQueue::waiting(Caller caller) const {
  const auto line = lines_.find(caller);
  return line == lines_.end() ? 0 : line->second.small.size() + line->second.large.size();
}

bool ServingQueue::holds_up_others(Caller caller) const {
  const auto line = lines_.find(caller);
  return line != lines_.end() && line->second.large_in_hand != 0 && std::ranges::any_of(lines_, [&](const auto& other) {
           return other.first != caller && other.second.wants_turn();
         });
}

}  // namespace weft::detail
