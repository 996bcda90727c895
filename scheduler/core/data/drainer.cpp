#include "scheduler/core/data/drainer.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "scheduler/core/data/relay_queue.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_uploads_per_worker = 64;

// A backup needs a worker to be read from, and a draining worker may be the last.
bool is_safe_without(const WorkerState& worker, const Task& task) {
  return task.in_checkpoint() || (worker.replacing && task.has_backup());
}

TaskId next_after(const absl::btree_set<TaskId>& ring, TaskId id) {
  const auto next = ring.upper_bound(id);
  return next == ring.end() ? *ring.begin() : *next;
}

}  // namespace

Drainer::Drainer(const CoreSettings& settings, PassBudget& budget, const PeerTable& peers, Outbox& outbox,
                 WorkerSet& workers, const TaskGraph& graph, ReplicaManager& replicas, ReplicaRepair& repair)
    : settings_{settings},
      budget_{budget},
      peers_{peers},
      outbox_{outbox},
      workers_{workers},
      graph_{graph},
      replicas_{replicas},
      repair_{repair} {}

void Drainer::drain(WorkerState& worker) {
  if (std::exchange(worker.draining, true)) return;
  outbox_.to(worker).drain = true;
  workers_.update(worker);
  begin_sweep(worker);
}

void Drainer::hand_over(WorkerState& worker) {
  if (std::exchange(worker.replacing, true)) return;
  outbox_.to(worker).drain = true;
  workers_.update(worker);
  handing_over_.insert(worker.id);
  begin_sweep(worker);
}

// Returns whether the worker has been told to exit.
bool Drainer::finish_hand_over(WorkerState& worker) {
  if (!worker.uploads_owed.empty()) return false;
  const Cursor& cursor = cursors_.at(worker.id);
  if (!cursor.is_stuck && !are_values_safe(worker)) return false;
  outbox_.to(worker).handed_over = true;
  return true;
}

void Drainer::restart_sweeps() {
  for (const WorkerState& worker : workers_.draining()) begin_sweep(worker);
}

void Drainer::begin_sweep(const WorkerState& worker) {
  Cursor& cursor = cursors_[worker.id];
  if (cursor.left_to_sweep != 0 || worker.stored.empty()) return;
  cursor.left_to_sweep = worker.stored.size();
  sweeping_.push_back(worker.id);
  budget_.request_pass();
}

void Drainer::continue_sweeps() {
  for (std::size_t steps = budget_.steps_per_pass(); steps > 0 && !sweeping_.empty(); sweeping_.pop_front()) {
    WorkerState* worker = peers_.find_worker(sweeping_.front());
    if (worker == nullptr) continue;
    Cursor& cursor = cursors_.at(worker->id);
    std::size_t& left = cursor.left_to_sweep;
    left = worker->suspended ? 0 : std::min(left, worker->stored.size());
    const std::size_t count = std::min(left, steps);
    move_values(*worker, cursor, count);
    steps -= count;
    left -= count;
    if (left > 0) sweeping_.push_back(worker->id);
  }
  std::erase_if(handing_over_, [&](PeerId id) { return finish_hand_over(*peers_.find_worker(id)); });
  if (!sweeping_.empty()) budget_.request_pass();
}

void Drainer::move_values(WorkerState& worker, Cursor& cursor, std::size_t count) {
  std::uint64_t uploading = 0;
  const bool may_upload = worker.uploads_owed.empty();
  for (; count > 0; --count) {
    cursor.last_swept = next_after(worker.stored, cursor.last_swept);
    Task& task = graph_.at(cursor.last_swept);
    if (is_safe_without(worker, task)) continue;
    if (workers_.count(WorkerList::usable) > 0) {
      replicas_.replicate(task, 1);
    } else if (worker.replacing) {
      cursor.is_stuck |= !repair_.back_up(task);
    } else if (may_upload && worker.uploads_owed.size() < max_uploads_per_worker &&
               evacuated_bytes_ + uploading + task.extra->size <= settings_.evacuation_budget) {
      uploading += task.extra->size;
      request_upload(outbox_, worker, task.id, PeerId::none);
    }
  }
}

bool Drainer::is_drained(const WorkerState& worker) {
  const bool is_busy = worker.assigned_count + worker.load.running + worker.load.seceded > 0;
  return worker.draining && !is_busy && worker.uploads_owed.empty() && are_values_safe(worker);
}

bool Drainer::is_stalled(const WorkerState& worker, const WaitTable& waits, Time now) {
  if (!worker.draining || worker.deadline != never || worker.actor_count != 0 ||
      workers_.count(WorkerList::usable) != 0 || workers_.load_totals().running != 0)
    return false;
  std::uint32_t long_waits = 0;
  for (const Task& task : worker.assigned) {
    const auto wait = waits.find(task.id);
    long_waits += wait != waits.end() && wait->second.since + std::chrono::seconds{1} <= now;
  }
  return long_waits != 0 && long_waits >= worker.load.seceded && worker.uploads_owed.empty() && are_values_safe(worker);
}

// The search continues where the last one stopped, so that frequent calls cost little.
bool Drainer::are_values_safe(const WorkerState& worker) {
  Cursor& cursor = cursors_.at(worker.id);
  for (std::size_t left = worker.stored.size(); left > 0; --left) {
    const Task& task = graph_.at(next_after(worker.stored, cursor.last_found_safe));
    if (!is_safe_without(worker, task) && ReplicaManager::count_on_usable_workers(task) == 0) return false;
    cursor.last_found_safe = task.id;
  }
  return true;
}

}  // namespace weft::detail::scheduler
