#include "scheduler/core/graph/ready_pools.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace weft::detail::scheduler {
namespace {

// A pool that often becomes empty would forget its refusals each time, so a few empty pools are kept.
constexpr std::size_t max_kept_empty = 8;
// Every change of a worker is offered to every pool, so beyond this many, tasks with similar needs share one.
constexpr std::size_t max_exact_pools = 32;

}  // namespace

void CandidateWorkers::add(const WorkerState& worker) {
  if (queued_.insert(worker.id).second) queue_.push_back(worker.id);
}

void CandidateWorkers::note_refusal(const Task& task) {
  lowest_refused_priority_ = std::min(lowest_refused_priority_.value_or(task.priority()), task.priority());
  root_was_refused_ |= task.level < level::nested;
}

bool CandidateWorkers::outranks_refused(const Task& task) const {
  return (lowest_refused_priority_ && task.priority() > *lowest_refused_priority_) ||
         (root_was_refused_ && task.level >= level::nested);
}

WorkerState* CandidateWorkers::scan_next(const ResourceSet& needs, WorkerSet& workers) {
  while (scanned_ < needs.workers.size()) {
    const auto found = workers.by_name().find(needs.workers[scanned_++]);
    if (found != workers.by_name().end()) return found->second;
  }
  if (!needs.workers.empty() || workers.by_name().empty()) return nullptr;

  if (!scan_start_) scan_start_ = workers.next_start();
  const std::uint32_t first = number(*scan_start_);
  WorkerState& worker = workers.at_or_after(PeerId{first + static_cast<std::uint32_t>(scanned_)});
  const std::uint32_t distance = number(worker.id) - first;
  const bool wrapped = distance < scanned_;
  scanned_ = (wrapped ? UINT32_MAX : distance) + std::uint64_t{1};
  return wrapped ? nullptr : &worker;
}

std::vector<WorkerState*> CandidateWorkers::draw(std::size_t max_count, const ResourceSet& needs, WorkerSet& workers) {
  std::vector<WorkerState*> drawn;
  while (drawn.size() < max_count) {
    WorkerState* worker = scan_next(needs, workers);
    if (worker == nullptr) break;
    if (!queued_.contains(worker->id) && needs.fit(worker->profile.capacity, {})) drawn.push_back(worker);
  }
  for (; drawn.size() < max_count && !queue_.empty(); queue_.pop_front()) {
    queued_.erase(queue_.front());
    if (WorkerState* worker = workers.find(queue_.front())) drawn.push_back(worker);
  }
  return drawn;
}

void ReadyPools::push(Task& task) {
  if (task.plain()) return enqueue(plain_, task);
  task.in_size_class = all_.size() > max_exact_pools && !task.in_gang() && !all_.contains(task.needs());
  push_to(task.in_size_class ? task.needs().size_class() : task.needs(), task);
}

void ReadyPools::enqueue(Pool& pool, Task& task) {
  if (task.level != level::critical) return pool.ready.push(task);
  ++critical_count_;
  const auto next = std::next(pool.critical.try_emplace({task.priority(), task.urgency(), task.id}, &task).first);
  const bool is_last = next == pool.critical.end() || next->second->priority() != task.priority();
  pool.ready.push(task, is_last ? nullptr : next->second);
}

void ReadyPools::move_to_exact_pool(Task& task) {
  erase(task);
  push_to(task.needs(), task);
}

void ReadyPools::push_to(const ResourceSet& key, Task& task) {
  const auto [entry, is_new] = all_.try_emplace(key);
  auto& [needs, pool] = *entry;
  if (is_new) {
    pool.needs = &needs;
    if (needs.gpus != 0) needing_gpu_.push_back(&pool);
    if (needs.workers.empty()) unrestricted_.push_back(&pool);
    for (const std::string& name : needs.workers) by_worker_name_.emplace(name, &pool);
  }
  enqueue(pool, task);
  if (pool.ready.top() != &task && pool.ready.top(true) != &task) return;
  if (needs.gang != 0 || pool.candidates.outranks_refused(task)) pool.candidates.reset();
  mark_due(pool);
}

Pool& ReadyPools::pool_of(const Task& task) {
  return task.plain() ? plain_ : task.in_size_class ? all_.at(task.needs().size_class()) : all_.at(task.needs());
}

void ReadyPools::erase(Task& task) {
  Pool& pool = pool_of(task);
  task.in_size_class = false;
  pool.ready.erase(task);
  if (task.level == level::critical) {
    pool.critical.erase({task.priority(), task.urgency(), task.id});
    --critical_count_;
  }
  if (!pool.ready.empty()) return;
  pool.waiting_since.reset();
  mark_due(pool);
}

void ReadyPools::mark_due(Pool& pool) {
  if (&pool != &plain_ && !std::exchange(pool.due, true)) due_.push_back(&pool);
}

void ReadyPools::reopen(Pool& pool) {
  pool.candidates.reset();
  mark_due(pool);
}

void ReadyPools::reopen_all() {
  for (auto& [needs, pool] : all_) reopen(pool);
}

void ReadyPools::on_worker_changed(const WorkerState& worker) {
  const auto offer = [&](Pool& pool) {
    if (!pool.needs->fit(worker.profile.capacity, {})) return;
    pool.candidates.add(worker);
    if (!pool.ready.empty()) mark_due(pool);
  };
  for (Pool* pool : unrestricted_) offer(*pool);
  for (auto [entry, end] = by_worker_name_.equal_range(worker.profile.name); entry != end; ++entry)
    offer(*entry->second);
}

void ReadyPools::drop_empty() {
  for (Pool* pool : std::vector{unrestricted_}) {
    if (pool->ready.empty() && !pool->due) remove(*pool);
  }
}

std::vector<Pool*> ReadyPools::take_due() {
  if (std::exchange(worker_was_lost_, false)) {
    for (auto& [needs, pool] : all_) mark_due(pool);
  }
  std::vector<Pool*> due = std::exchange(due_, {});
  std::erase_if(due, [&](Pool* pool) {
    pool->due = false;
    if (!pool->ready.empty()) return false;
    pool->unschedulable.reset();
    if (!pool->needs->workers.empty() || unrestricted_.size() > max_kept_empty) remove(*pool);
    return true;
  });
  const auto rank = [](const Pool* pool) {
    const Task& top = *pool->ready.top();
    return std::tuple{-std::int64_t{top.priority()}, -top.level, top.urgency(), top.id};
  };
  std::sort(due.begin(), due.end(), [&](const Pool* a, const Pool* b) { return rank(a) < rank(b); });
  return due;
}

void ReadyPools::remove(Pool& pool) {
  if (pool.needs->gpus != 0) std::erase(needing_gpu_, &pool);
  if (pool.needs->workers.empty()) std::erase(unrestricted_, &pool);
  for (const std::string& name : pool.needs->workers) {
    auto entry = by_worker_name_.lower_bound(name);
    while (entry->second != &pool) ++entry;
    by_worker_name_.erase(entry);
  }
  all_.erase(all_.find(*pool.needs));
}

}  // namespace weft::detail::scheduler
