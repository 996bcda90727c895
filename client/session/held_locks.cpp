#include "client/session/held_locks.hpp"

namespace weft::detail::client {

HeldLocks::Holds::const_iterator HeldLocks::choose(const Key& key) const {
  const auto [first, end] = holds_.equal_range(key);
  for (auto hold = end; hold != first;) {
    if ((--hold)->second.thread == std::this_thread::get_id()) return hold;
  }
  return first == end ? holds_.end() : std::prev(end);
}

FutureState* HeldLocks::find(const Key& key) const {
  const auto hold = choose(key);
  return hold != holds_.end() ? hold->second.request : nullptr;
}

FutureState* HeldLocks::take(const Key& key) {
  const auto hold = choose(key);
  return hold != holds_.end() ? holds_.extract(hold).mapped().request : nullptr;
}

bool HeldLocks::is_held_by_this_thread(const Key& key) const {
  const auto hold = choose(key);
  return hold != holds_.end() && hold->second.thread == std::this_thread::get_id();
}

bool HeldLocks::has_any(TaskId owner) const {
  const auto first = holds_.lower_bound({owner, PrimitiveKind{}, {}});
  return first != holds_.end() && first->first.owner == owner;
}

std::vector<std::pair<HeldLocks::Key, FutureState*>> HeldLocks::take_all(TaskId owner) {
  std::vector<std::pair<Key, FutureState*>> taken;
  auto hold = holds_.lower_bound({owner, PrimitiveKind{}, {}});
  for (; hold != holds_.end() && hold->first.owner == owner; hold = holds_.erase(hold))
    taken.emplace_back(hold->first, hold->second.request);
  return taken;
}

}  // namespace weft::detail::client
