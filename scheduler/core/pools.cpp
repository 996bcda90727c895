#include "scheduler/core/pools.hpp"

#include <algorithm>

namespace weft::detail {
namespace {

// A pool that keeps running dry would forget its refusals each time, so a few are kept although they are empty.
constexpr std::size_t max_kept_empty = 8;

}  // namespace

void Shortlist::add(const Peer& worker) {
  if (in_line_.insert(worker.id).second) line_.push_back(worker.id);
}

void Shortlist::note_refusal(const Task& task) {
  lowest_refused_ = std::min(lowest_refused_.value_or(task.priority()), task.priority());
  root_was_refused_ |= task.level < level::nested;
}

bool Shortlist::outranks_refused(const Task& task) const {
  return (lowest_refused_ && task.priority() > *lowest_refused_) || (root_was_refused_ && task.level >= level::nested);
}

Peer* Shortlist::next_unasked(const ResourceSet& needs, Workforce& workforce) {
  while (asked_ < needs.workers.size()) {
    const auto found = workforce.by_name().find(needs.workers[asked_++]);
    if (found != workforce.by_name().end()) return found->second;
  }
  if (!needs.workers.empty() || workforce.by_name().empty()) return nullptr;

  if (!first_asked_) first_asked_ = workforce.next_start();
  const std::uint32_t first = number(*first_asked_);
  Peer& worker = workforce.at_or_after(PeerId{first + static_cast<std::uint32_t>(asked_)});
  const std::uint32_t distance = number(worker.id) - first;
  const bool has_gone_round = distance < asked_;
  asked_ = (has_gone_round ? UINT32_MAX : distance) + std::uint64_t{1};
  return has_gone_round ? nullptr : &worker;
}

std::vector<Peer*> Shortlist::draw(std::size_t most, const ResourceSet& needs, Workforce& workforce) {
  std::vector<Peer*> drawn;
  while (drawn.size() < most) {
    Peer* worker = next_unasked(needs, workforce);
    if (worker == nullptr) break;
    if (!in_line_.contains(worker->id) && needs.fit(worker->profile.capacity, {})) drawn.push_back(worker);
  }
  for (; drawn.size() < most && !line_.empty(); line_.pop_front()) {
    in_line_.erase(line_.front());
    if (Peer* worker = workforce.find(line_.front())) drawn.push_back(worker);
  }
  return drawn;
}

void Pools::push(Task& task) {
  if (task.plain()) return plain_.ready.push(task);
  const auto [entry, is_new] = all_.try_emplace(task.needs());
  auto& [needs, pool] = *entry;
  if (is_new) {
    pool.needs = &needs;
    if (needs.workers.empty()) for_anyone_.push_back(&pool);
    for (const std::string& name : needs.workers) for_named_.emplace(name, &pool);
  }
  pool.ready.push(task);
  if (pool.ready.top() != &task && pool.ready.top(true) != &task) return;
  if (needs.gang != 0 || pool.shortlist.outranks_refused(task)) pool.shortlist.reopen();
  mark_due(pool);
}

void Pools::erase(Task& task) {
  Pool& pool = task.plain() ? plain_ : all_.at(task.needs());
  pool.ready.erase(task);
  if (pool.ready.empty()) mark_due(pool);
}

void Pools::mark_due(Pool& pool) {
  if (&pool != &plain_ && !std::exchange(pool.due, true)) due_.push_back(&pool);
}

void Pools::reopen(Pool& pool) {
  pool.shortlist.reopen();
  mark_due(pool);
}

void Pools::reopen_all() {
  for (auto& [needs, pool] : all_) reopen(pool);
}

void Pools::note_change(const Peer& worker) {
  const auto offer = [&](Pool& pool) {
    if (!pool.needs->fit(worker.profile.capacity, {})) return;
    pool.shortlist.add(worker);
    if (!pool.ready.empty()) mark_due(pool);
  };
  for (Pool* pool : for_anyone_) offer(*pool);
  for (auto [entry, end] = for_named_.equal_range(worker.profile.name); entry != end; ++entry) offer(*entry->second);
}

void Pools::drop_empty() {
  for (Pool* pool : std::vector{for_anyone_}) {
    if (pool->ready.empty() && !pool->due) remove(*pool);
  }
}

std::vector<Pool*> Pools::take_due() {
  std::vector<Pool*> due = std::exchange(due_, {});
  std::erase_if(due, [&](Pool* pool) {
    pool->due = false;
    if (!pool->ready.empty()) return false;
    pool->famine.reset();
    if (!pool->needs->workers.empty() || for_anyone_.size() > max_kept_empty) remove(*pool);
    return true;
  });
  const auto rank = [](const Pool* pool) {
    const Task& top = *pool->ready.top();
    return std::tuple{-std::int64_t{top.priority()}, -top.level, top.id};
  };
  std::sort(due.begin(), due.end(), [&](const Pool* a, const Pool* b) { return rank(a) < rank(b); });
  return due;
}

void Pools::remove(Pool& pool) {
  if (pool.needs->workers.empty()) std::erase(for_anyone_, &pool);
  for (const std::string& name : pool.needs->workers) {
    auto entry = for_named_.lower_bound(name);
    while (entry->second != &pool) ++entry;
    for_named_.erase(entry);
  }
  all_.erase(all_.find(*pool.needs));
}

}  // namespace weft::detail
