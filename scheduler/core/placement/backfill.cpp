#include "scheduler/core/placement/backfill.hpp"

#include <algorithm>

#include "common/protocol/task_duration.hpp"

namespace weft::detail::scheduler {
namespace {

// A task reserves workers against tasks of its own priority once it has been first in its pool for this long.
constexpr Duration patience = std::chrono::milliseconds{100};
// A reserved worker may turn out to be busy for hours, so one more is reserved each time that this has passed.
constexpr Duration widening_interval = std::chrono::seconds{10};

}  // namespace

void Backfill::begin_pass() {
  reserving_pools_.reset();
  std::erase_if(reservations_, [&](const auto& entry) {
    const auto pool = pools_.all().find(entry.first);
    if (pool != pools_.all().end() && pool->second.waiting_since == entry.second.since) return false;
    offer(entry.second);
    return true;
  });
}

void Backfill::tick() {
  for (auto& [needs, reservation] : reservations_) {
    std::erase_if(reservation.workers,
                  [&](PeerId id) { return workers_.find(id) == nullptr || !workers_.find(id)->is_usable(); });
    offer(reservation);
  }
}

void Backfill::offer(const Reservation& reservation) {
  for (const PeerId id : reservation.workers) {
    if (const WorkerState* worker = workers_.find(id)) pools_.on_worker_changed(*worker);
  }
}

const std::vector<Pool*>& Backfill::reserving_pools() {
  if (reserving_pools_) return *reserving_pools_;
  reserving_pools_.emplace();
  for (auto& [needs, pool] : pools_.all()) {
    if (needs.reserves() && needs.gang == 0 && !pool.ready.empty()) reserving_pools_->push_back(&pool);
  }
  return *reserving_pools_;
}

Backfill::Verdict Backfill::check(const WorkerState& worker, const Task& task, Pool& pool) {
  Verdict verdict = Verdict::free;
  if (!pool.waiting_since) pool.waiting_since = now_;
  for (Pool* other : reserving_pools()) {
    if (other == &pool || other->ready.empty() || other->throttled) continue;
    if (!other->waiting_since) other->waiting_since = now_;
    const Task& first = *other->ready.top();
    const bool could_run_here = first.needs().allow(worker.profile.name) &&
                                first.needs().fit(worker.profile.capacity, {}) && workers_.takes(worker, first) &&
                                gang_reservation_.admits(worker, first);
    if (!could_run_here || !outranks(*other, pool, task) || !deadlines_.allows(worker, first)) continue;
    const Verdict against = check_against(first, worker, task);
    if (against > verdict && reserve(*other, worker)) verdict = against;
    if (verdict == Verdict::refused) break;
  }
  return verdict;
}

// Of two pools at most one outranks the other, so they cannot keep each other off a worker.
bool Backfill::outranks(const Pool& other, const Pool& pool, const Task& task) const {
  const Task& first = *other.ready.top();
  if (first.priority() != task.priority()) return first.priority() > task.priority();
  const bool task_came_first = origin_of(task.id) == origin_of(first.id) && task.id < first.id;
  return !task_came_first && other.waiting_since < pool.waiting_since && now_ - *other.waiting_since >= patience;
}

// Returns whether the worker is reserved for the pool. A pool reserves one worker for each of its tasks.
bool Backfill::reserve(const Pool& pool, const WorkerState& worker) {
  Reservation& reservation = reservations_.try_emplace(*pool.needs, Reservation{*pool.waiting_since}).first->second;
  if (std::ranges::count(reservation.workers, worker.id) != 0) return true;
  const auto extra = static_cast<std::size_t>((now_ - reservation.since) / widening_interval);
  if (reservation.workers.size() >= pool.ready.size() + extra) return false;
  reservation.workers.push_back(worker.id);
  return true;
}

// Finds when `first` could start, if the tasks on the worker end as expected. Those that were let in as short ones are
// left out, or each could make room for the next.
Backfill::Verdict Backfill::check_against(const Task& first, const WorkerState& worker, const Task& task) const {
  ResourceSet taken = worker.reserved;
  const auto fits_beside = [&] {
    ResourceSet both = taken;
    both.reserve(task.needs());
    return first.needs().fit(worker.profile.capacity, both);
  };
  if (fits_beside()) return Verdict::free;

  std::vector<std::pair<Duration, const Task*>> remainders;
  for (const Task* holder : worker.reserving) {
    // A task that is in the way may itself be waiting for this one.
    if (task.awaited && waits_.contains(holder->id)) return Verdict::short_enough;
    const Duration elapsed = now_ - holder->assignment.since;
    const bool is_short = holder->assignment.backfilled && !has_overrun(holder->estimate(), elapsed);
    remainders.emplace_back(is_short ? Duration::zero() : expected_remainder(holder->estimate(), elapsed), holder);
  }
  std::ranges::stable_sort(remainders, {}, &std::pair<Duration, const Task*>::first);
  Duration gap{};
  for (const auto& [remainder, holder] : remainders) {
    if (first.needs().fit(worker.profile.capacity, taken)) break;
    taken.unreserve(holder->needs());
    gap = remainder;
  }
  if (fits_beside()) return Verdict::free;
  return expected_duration(task.estimate()) <= gap ? Verdict::short_enough : Verdict::refused;
}

}  // namespace weft::detail::scheduler
