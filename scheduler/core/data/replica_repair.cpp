#include "scheduler/core/data/replica_repair.hpp"

#include <algorithm>

#include "scheduler/core/data/relay_queue.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"

namespace weft::detail::scheduler {
namespace {

// A value of up to this size is backed up even if another worker could take a replica, since a task that crashes one
// worker after another would outrun replicas.
constexpr std::uint64_t max_cheap_backup_bytes = std::uint64_t{64} << 10;
constexpr std::uint64_t max_upload_bytes = std::uint64_t{64} << 20;
constexpr std::size_t max_uploads = 4096;

// Scattered data lacks a backup only if the disk has failed, when a second copy of all of it might not fit either.
bool needs_protection(const Task& task) { return task.is_irreplaceable() && !task.is_data; }

}  // namespace

ReplicaRepair::ReplicaRepair(PassBudget& budget, Outbox& outbox, const WorkerSet& workers, TaskGraph& graph,
                             TaskStates& states, ReplicaManager& replicas, PayloadStore& payloads, Lineage& lineage)
    : budget_{budget},
      outbox_{outbox},
      workers_{workers},
      graph_{graph},
      states_{states},
      replicas_{replicas},
      payloads_{payloads},
      lineage_{lineage} {}

// A large `count` means every present worker, and not every worker that will ever join.
bool ReplicaRepair::replicate(Task& task, std::size_t count) {
  const std::size_t kept = std::min(count, std::max<std::size_t>(2, workers_.count(WorkerList::usable)));
  task.extra->wanted_replicas = std::max(task.extra->wanted_replicas, static_cast<std::uint32_t>(kept));
  watched_.insert(task.id);
  return replicas_.replicate(task, count);
}

bool ReplicaRepair::protect(Task& task) {
  if (task.has_backup() || task.in_checkpoint()) return true;
  const bool prefers_backup = task.extra->size <= max_cheap_backup_bytes || workers_.count(WorkerList::usable) < 2;
  return !(prefers_backup && back_up(task)) && replicas_.replicate(task, 2);
}

bool ReplicaRepair::back_up(Task& task) {
  const auto is_pinned = [&](TaskId id) { return id != task.id && graph_.find(id) != nullptr; };
  if (payloads_.is_failing() || !std::ranges::all_of(task.extra->contained_futures, is_pinned)) return false;
  const bool has_room = uploads_.size() < max_uploads && upload_bytes_ < max_upload_bytes && !payloads_.is_full();
  if (has_room && uploads_.emplace(task.id, task.extra->size).second) {
    upload_bytes_ += task.extra->size;
    request_upload(outbox_, replicas_.next_source(task), task.id, backup_peer);
  }
  return true;
}

void ReplicaRepair::on_uploaded(TaskId id, Result* upload) {
  upload_bytes_ -= uploads_.extract(id).mapped();
  Task* task = graph_.find(id);
  if (upload == nullptr || task == nullptr || task->state != TaskState::stored || task->has_backup()) return;
  // The value may have been computed again since the upload began, with other futures inside it.
  if (upload->futures != task->extra->contained_futures) return;
  std::vector<Task*> contents;
  for (const TaskId inner : upload->futures) contents.push_back(graph_.find(inner));
  if (std::ranges::count(contents, nullptr) != 0) return;
  payloads_.remove(*task);
  lineage_.on_replicas_dropped(*task);
  states_.turn_into_data(*task, std::move(upload->value), contents);
  if (uploads_.empty()) restart_sweep();
}

void ReplicaRepair::watch(const Task& task) {
  if (task.extra->wanted_replicas == 1 && !needs_protection(task)) return;
  watched_.insert(task.id);
  fresh_.push_back(task.id);
  budget_.request_pass();
}

void ReplicaRepair::restart_sweep() {
  if (sweep_next_ || watched_.empty()) return;
  sweep_next_ = TaskId::none;
  budget_.request_pass();
}

void ReplicaRepair::continue_sweep() {
  const auto is_done = [&](TaskId id) {
    Task* task = graph_.find(id);
    return task == nullptr || task->state != TaskState::stored || repair(*task);
  };
  std::size_t steps = budget_.steps_per_pass();
  for (; steps > 0 && !fresh_.empty(); --steps, fresh_.pop_back()) {
    if (is_done(fresh_.back())) watched_.erase(fresh_.back());
  }
  if (sweep_next_) {
    auto next = watched_.lower_bound(*sweep_next_);
    for (; steps > 0 && next != watched_.end(); --steps) next = is_done(*next) ? watched_.erase(next) : std::next(next);
    sweep_next_ = next != watched_.end() ? std::optional{*next} : std::nullopt;
  }
  if (sweep_next_ || !fresh_.empty()) budget_.request_pass();
}

// Returns whether the value has all the copies that it should have.
bool ReplicaRepair::repair(Task& task) {
  const std::size_t present = ReplicaManager::count_on_usable_workers(task);
  const bool lacks_replicas = present < task.extra->wanted_replicas;
  const bool lacks_protection = needs_protection(task) && present < 2;
  if (lacks_replicas) replicas_.replicate(task, task.extra->wanted_replicas);
  if (lacks_protection) (void)protect(task);
  return !lacks_replicas && !lacks_protection;
}

}  // namespace weft::detail::scheduler
