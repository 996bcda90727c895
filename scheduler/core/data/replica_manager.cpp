#include "scheduler/core/data/replica_manager.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

namespace weft::detail::scheduler {

bool ReplicaManager::add(Task& task, WorkerState& worker) {
  std::erase(task.extra->requested_replicas, worker.id);
  if (!worker.stored.insert(task.id).second) return false;
  worker.stored_bytes += task.extra->size;
  task.extra->replicas.push_back(&worker);
  return true;
}

bool ReplicaManager::remove(Task& task, WorkerState& worker) {
  if (worker.stored.erase(task.id) == 0) return false;
  worker.stored_bytes -= task.extra->size;
  Task::Replicas& replicas = task.extra->replicas;
  replicas.erase(std::ranges::find(replicas, &worker));
  return replicas.empty();
}

void ReplicaManager::drop_all(Task& task) {
  for (WorkerState* worker : task.extra->replicas) {
    worker->stored.erase(task.id);
    worker->stored_bytes -= task.extra->size;
    outbox_.to(*worker).drops.push_back(task.id);
  }
  task.extra->replicas.clear();
  for (const PeerId id : std::exchange(task.extra->requested_replicas, {})) {
    if (Peer* worker = peers_.find(id)) outbox_.to(*worker).drops.push_back(task.id);
  }
  broadcasts_.on_replicas_dropped(task.id);
}

std::size_t ReplicaManager::count_on_usable_workers(const Task& task) {
  return static_cast<std::size_t>(std::ranges::count_if(task.extra->replicas, &WorkerState::is_usable));
}

bool ReplicaManager::replicate(Task& task, std::size_t count) {
  std::vector<PeerId>& requested = task.extra->requested_replicas;
  std::erase_if(requested, [&](PeerId id) { return peers_.find(id) == nullptr; });
  const std::size_t wanted = std::min(count, workers_.count(WorkerList::usable));
  const std::size_t present = count_on_usable_workers(task);
  if (present + requested.size() >= wanted) return present >= wanted;
  for (WorkerState* worker : choose_targets(task, wanted - present - requested.size())) {
    requested.push_back(worker->id);
    Orders& orders = outbox_.to(*worker);
    orders.replicate.push_back(task.id);
    orders.results.push_back(result_for_reader(task, *worker));
  }
  return false;
}

// Prefers workers on hosts that have no replica, and then the workers that store least. In a large cluster, only a few
// more workers than needed are compared.
std::vector<WorkerState*> ReplicaManager::choose_targets(const Task& task, std::size_t count) {
  constexpr std::size_t min_compared = 64;
  const std::vector<PeerId>& requests = task.extra->requested_replicas;
  const absl::flat_hash_set<PeerId> requested{requests.begin(), requests.end()};
  std::set<std::string_view> hosts;
  for (const WorkerState* worker : task.extra->replicas) hosts.insert(worker->profile.host);
  for (const PeerId id : requests) hosts.insert(peers_.at(id).worker->profile.host);

  std::vector<WorkerState*> candidates;
  std::set<std::string_view> new_hosts;
  for (std::size_t seen = 0; seen < workers_.count(WorkerList::usable); ++seen) {
    if (seen >= min_compared && new_hosts.size() >= count) break;
    WorkerState* worker = workers_.next<WorkerList::usable>();
    if (worker->stored.contains(task.id) || requested.contains(worker->id)) continue;
    candidates.push_back(worker);
    if (!hosts.contains(worker->profile.host)) new_hosts.insert(worker->profile.host);
  }
  std::ranges::stable_sort(candidates, {}, &WorkerState::stored_bytes);
  std::vector<WorkerState*> chosen;
  std::vector<WorkerState*> on_used_hosts;
  for (WorkerState* worker : candidates)
    (hosts.insert(worker->profile.host).second ? chosen : on_used_hosts).push_back(worker);
  chosen.insert(chosen.end(), on_used_hosts.begin(), on_used_hosts.end());
  chosen.resize(std::min(count, chosen.size()));
  return chosen;
}

WorkerState& ReplicaManager::next_source(const Task& task) {
  const Task::Replicas& replicas = task.extra->replicas;
  WorkerState* source = replicas[++source_turn_ % replicas.size()];
  for (std::size_t i = 1; i < replicas.size() && source->suspended; ++i)
    source = replicas[++source_turn_ % replicas.size()];
  return *source;
}

Result ReplicaManager::result_of(const Task& task) {
  if (task.state == TaskState::failed)
    return {.id = task.id, .kind = Result::Kind::failed, .failure = task.extra->failure};
  if (task.state == TaskState::stored) return location_of(task, &next_source(task));
  if (task.state == TaskState::checkpointed || task.payload.size() > small_value_limit)
    return location_of(task, nullptr);
  return {.id = task.id, .value = task.payload, .futures = task.contained_futures()};
}

Result ReplicaManager::result_for_holder(const Task& task, const Peer& holder) {
  // Not every holder reads the value, so workers that hold a popular value are told only that it exists.
  if (holder.worker && broadcasts_.applies_to(task) && task.extra->holders.size() > Broadcasts::max_readers_per_replica)
    return location_of(task, nullptr);
  return result_of(task);
}

Result ReplicaManager::result_for_reader(const Task& task, const WorkerState& reader) {
  return broadcasts_.applies_to(task) ? broadcasts_.assign_source(task, reader) : result_of(task);
}

}  // namespace weft::detail::scheduler
