#include "client/session/wait.hpp"

#include <algorithm>

#include "client/session/ledger.hpp"

namespace weft::detail {

Wait::Wait(Cell& cell, bool needs_value) { watch(cell, needs_value, added_++); }

Wait::~Wait() {
  for (Watcher& watcher : watchers_) Ledger::unwatch(watcher);
}

void Wait::add(Cells cells) {
  make_room(cells.count);
  const auto settled_before = static_cast<std::ptrdiff_t>(settled_.size());
  for (std::size_t i = 0; i < cells.count; ++i) watch(*cells[i], false, added_++);
  std::ranges::stable_sort(settled_.begin() + settled_before, settled_.end(), {},
                           [](const Settled& each) { return each.cell->finish_order; });
}

// Watchers are linked, so the vector must not move them. Spent ones are left behind, which keeps the memory of an
// endless stream in proportion to what is pending.
void Wait::make_room(std::size_t more) {
  if (watchers_.size() + more <= watchers_.capacity()) return;
  std::vector<Entry> old = std::exchange(watchers_, {});
  watchers_.reserve(2 * std::exchange(pending_count_, 0) + more);
  for (Entry& entry : old) {
    if (!List<Watcher>::linked(entry)) continue;
    Ledger::unwatch(entry);
    watch(*entry.cell, entry.needs_value, entry.position);
  }
}

void Wait::watch(Cell& cell, bool needs_value, std::size_t position) {
  Watcher& watcher = watchers_.emplace_back(Entry{{{}, &cell, this, needs_value}, position});
  ++pending_count_;
  if (cell.settled(needs_value))
    notice(watcher);
  else
    Ledger::watch(watcher);
}

void Wait::notice(Watcher& watcher) {
  --pending_count_;
  settled_.push_back({watcher.cell, static_cast<Entry&>(watcher).position});
  if (sleeper != nullptr) std::exchange(sleeper, nullptr)->rouse();
}

Wait::Settled Wait::take() {
  const Settled next = settled_[taken_++];
  if (2 * taken_ >= settled_.size())
    settled_.erase(settled_.begin(), settled_.begin() + static_cast<std::ptrdiff_t>(std::exchange(taken_, 0)));
  return next;
}

std::vector<Cell*> Wait::take_all() {
  std::vector<Cell*> cells = pending(pending_count_);
  for (Watcher& watcher : watchers_) Ledger::unwatch(watcher);
  pending_count_ = 0;
  while (satisfied()) cells.push_back(take().cell);
  return cells;
}

std::vector<Cell*> Wait::pending(std::size_t limit) const {
  std::vector<Cell*> cells;
  for (auto watcher = watchers_.begin(); watcher != watchers_.end() && cells.size() < limit; ++watcher) {
    if (List<Watcher>::linked(*watcher)) cells.push_back(watcher->cell);
  }
  return cells;
}

}  // namespace weft::detail
