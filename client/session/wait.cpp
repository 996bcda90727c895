#include "client/session/wait.hpp"

#include <algorithm>
#include <utility>

#include "client/session/future_table.hpp"

namespace weft::detail::client {

Wait::Wait(FutureState& future, bool needs_value) : sole_future_{&future} { watch(future, needs_value, added_++); }

Wait::~Wait() {
  for (Watcher& watcher : watchers_) FutureTable::unwatch(watcher);
}

void Wait::add(FutureList futures) {
  reserve(futures.count);
  const auto settled_before = static_cast<std::ptrdiff_t>(settled_.size());
  for (std::size_t i = 0; i < futures.count; ++i) watch(*futures[i], false, added_++);
  std::ranges::stable_sort(settled_.begin() + settled_before, settled_.end(), {},
                           [](const Settled& each) { return each.future->finish_order; });
}

// Watchers are linked into lists, so the vector must not move them, and a larger one is filled afresh. Entries of
// settled futures are not copied, which keeps the memory of an endless stream in proportion to what is pending.
void Wait::reserve(std::size_t more) {
  if (watchers_.size() + more <= watchers_.capacity()) return;
  std::vector<Entry> old = std::exchange(watchers_, {});
  first_pending_ = 0;
  watchers_.reserve(2 * std::exchange(pending_count_, 0) + more);
  for (Entry& entry : old) {
    if (!List<Watcher>::linked(entry)) continue;
    FutureTable::unwatch(entry);
    watch(*entry.future, entry.needs_value, entry.position);
  }
}

void Wait::watch(FutureState& future, bool needs_value, std::size_t position) {
  Watcher& watcher = watchers_.emplace_back(Entry{{{}, &future, this, needs_value}, position});
  ++pending_count_;
  if (future.settled(needs_value))
    on_settled(watcher);
  else
    FutureTable::watch(watcher);
}

void Wait::on_settled(Watcher& watcher) {
  --pending_count_;
  settled_.push_back({watcher.future, static_cast<Entry&>(watcher).position});
  if (wake) std::exchange(wake, nullptr)();
}

Wait::Settled Wait::take() {
  const Settled next = settled_[taken_++];
  if (2 * taken_ >= settled_.size())
    settled_.erase(settled_.begin(), settled_.begin() + static_cast<std::ptrdiff_t>(std::exchange(taken_, 0)));
  return next;
}

std::vector<FutureState*> Wait::take_all() {
  std::vector<FutureState*> futures = pending(pending_count_);
  for (Watcher& watcher : watchers_) FutureTable::unwatch(watcher);
  pending_count_ = 0;
  while (satisfied()) futures.push_back(take().future);
  return futures;
}

FutureState* Wait::first_pending() {
  while (first_pending_ < watchers_.size() && !List<Watcher>::linked(watchers_[first_pending_])) ++first_pending_;
  return first_pending_ < watchers_.size() ? watchers_[first_pending_].future : nullptr;
}

std::vector<FutureState*> Wait::pending(std::size_t limit) const {
  std::vector<FutureState*> futures;
  for (auto watcher = watchers_.begin() + static_cast<std::ptrdiff_t>(first_pending_);
       watcher != watchers_.end() && futures.size() < limit; ++watcher) {
    if (List<Watcher>::linked(*watcher)) futures.push_back(watcher->future);
  }
  return futures;
}

}  // namespace weft::detail::client
