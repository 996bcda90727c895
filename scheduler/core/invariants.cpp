#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/base/check.hpp"
#include "scheduler/core/components.hpp"

namespace weft::detail::scheduler {
namespace {

// The counts that a task should have, according to everything that refers to it.
struct Recount {
  std::uint32_t ref_count = 0;
  std::uint32_t lineage_ref_count = 0;
  std::uint32_t missing_inputs = 0;
};
using Recounts = absl::flat_hash_map<const Task*, Recount>;

Recounts recount_references(const Components& c) {
  Recounts recounts;
  recounts.reserve(c.graph.tasks().size());
  c.graph.tasks().for_each([&](const Task& task) {
    recounts[&task].ref_count += std::uint32_t{task.held_by_submitter} + std::uint32_t{task.detached} +
                                 std::uint32_t{task.cache_role == Task::CacheRole::saving} +
                                 std::uint32_t{task.family && task.family->kept} +
                                 std::uint32_t{task.is_actor_call() && task.pending()};
    for (const Task* dependency : task.dependencies) {
      Recount& recount = recounts[dependency];
      ++(task.pin_mode == Task::PinMode::values ? recount.ref_count : recount.lineage_ref_count);
    }
    for (const TaskId id : task.dependents) ++recounts[c.graph.find(id)].missing_inputs;
    if (!task.extra) return;
    for (const Task* contained : task.extra->pinned_contents) ++recounts[contained].ref_count;
  });
  const auto count_holds = [&](const Holds& holds) {
    for (const auto& [id, count] : holds) recounts[c.graph.find(id)].ref_count += count;
  };
  for (const PeerId id : c.peers.clients()) count_holds(c.peers.at(id).holds);
  for (const auto& [name, worker] : c.workers.by_name()) count_holds(worker->peer->holds);
  c.cleanup.for_each_holds(count_holds);
  for (const TaskTransitions::DeferredDependents& rest : c.transitions.deferred()) {
    for (std::size_t i = rest.next; i < rest.dependents.size(); ++i)
      ++recounts[c.graph.find(rest.dependents[i])].missing_inputs;
  }
  for (const Item* item : c.primitives.items()) {
    for (const TaskId id : item->futures) ++recounts[c.graph.find(id)].ref_count;
  }
  for (const Task* task : c.trimmer.replicating()) ++recounts[task].ref_count;
  return recounts;
}

void check_task(const Task& task, const Recount& recount) {
  WEFT_CHECK(task.ref_count == recount.ref_count);
  WEFT_CHECK(task.lineage_ref_count == recount.lineage_ref_count);
  WEFT_CHECK(task.pin_mode == Task::PinMode::none || task.missing_inputs == recount.missing_inputs);
  if (!task.review_queued) {
    // A task for which none of these holds has been leaked.
    WEFT_CHECK(task.ref_count > 0 || task.lineage_ref_count > 0 || task.worker() != nullptr || task.gang() != nullptr);
    WEFT_CHECK(task.ref_count > 0 || !task.pending() || task.assignment.withdrawn || task.gang() != nullptr);
    WEFT_CHECK(task.ref_count == 0 || task.state != TaskState::released);
    WEFT_CHECK(task.blocker != Task::Blocker::completion);
  }
  WEFT_CHECK(task.pending() == (task.pin_mode == Task::PinMode::values));
  WEFT_CHECK(task.state != TaskState::waiting || task.missing_inputs > 0 || task.blocker != Task::Blocker::none);
  WEFT_CHECK(task.pending() || task.gang() == nullptr);
  WEFT_CHECK(task.pending() || !task.detached || (task.state == TaskState::released && task.review_queued));
  WEFT_CHECK(!task.is_join() || (task.state != TaskState::ready && task.worker() == nullptr));
  WEFT_CHECK(task.state == TaskState::stored || task.in_checkpoint() == (task.state == TaskState::checkpointed));
  WEFT_CHECK(task.worker() != nullptr ? task.state == TaskState::assigned || task.state == TaskState::failed
                                      : task.state != TaskState::assigned);
  WEFT_CHECK((task.state == TaskState::stored) == (task.extra && !task.extra->replicas.empty()));
  WEFT_CHECK(!task.has_outcome() || task.dependents.empty());
  WEFT_CHECK(task.pending() || !task.family || task.family->children.empty());
}

void check_totals(const Components& c) {
  std::array<std::uint64_t, task_state_count> states{};
  states[number(TaskState::done)] = c.graph.compact_results().size();
  std::uint64_t lineage_bytes = 0;
  std::uint64_t unread_bytes = 0;
  std::uint64_t small_result_bytes = c.graph.compact_results().count_bytes();
  std::uint64_t payload_bytes = 0;
  std::size_t readers = 0;
  std::size_t detached = 0;
  c.graph.tasks().for_each([&](const Task& task) {
    ++states[number(task.state)];
    lineage_bytes += task.lineage_bytes;
    unread_bytes += task.is_unread() ? task.extra->size : 0;
    small_result_bytes += task.state == TaskState::done ? task.payload.size() : 0;
    readers += task.reading;
    payload_bytes += task.in_payload_store ? task.payload.size() : 0;
    detached += task.detached;
  });
  for (std::size_t i = 0; i < states.size(); ++i) WEFT_CHECK(states[i] == c.states.count(static_cast<TaskState>(i)));
  WEFT_CHECK(lineage_bytes == c.lineage.bytes() && small_result_bytes == c.small_results.bytes());
  WEFT_CHECK(unread_bytes == c.memory.unread_bytes() && readers == c.memory.active_readers());
  WEFT_CHECK(detached == c.detached.count());
  WEFT_CHECK(c.graph.has_reviews() || payload_bytes == c.payloads.bytes());
  WEFT_CHECK(c.keys.size() == (c.settings.checkpointing ? c.graph.size() : 0));
}

void check_pools(const Components& c) {
  std::size_t ready = 0;
  for (const auto& [needs, pool] : c.pools.all()) ready += pool.ready.size();
  WEFT_CHECK(ready == c.states.count(TaskState::ready));
  // A pass leaves no plain task in its pool while a worker has room for it.
  WEFT_CHECK(c.budget.pass_requested() || c.pools.plain().ready.empty() || c.pools.plain().throttled ||
             c.pools.has_critical() || c.workers.count(WorkerList::with_room) == 0);
}

void check_worker(const WorkerState& worker, const TaskGraph& graph) {
  ResourceSet reserved;
  std::size_t assigned = 0;
  std::size_t reserving = 0;
  std::uint64_t shared_bytes = 0;
  std::uint32_t gang_slots = 0;
  std::uint32_t actors = 0;
  for (const Task& task : worker.assigned) {
    WEFT_CHECK(task.worker() == &worker && task.needs().allow(worker.profile.name));
    ++assigned;
    actors += task.is_actor();
    if (task.in_gang()) gang_slots += task.needs().cpus;
    if (!task.assignment.reserving) continue;
    // Tasks may be queued for a GPU or borrow it, and the worker itself makes them take turns.
    WEFT_CHECK(task.needs().fit(worker.profile.capacity, {}) &&
               task.needs().without_gpu().fit(worker.profile.capacity, reserved));
    if (task.needs().shares_gpu() && !task.assignment.borrowing) shared_bytes += task.needs().gpu_memory;
    ++reserving;
    reserved.reserve(task.needs());
  }
  WEFT_CHECK(reserved == worker.reserved && assigned == worker.assigned_count);
  WEFT_CHECK(reserving == worker.reserving.size());
  WEFT_CHECK(actors == worker.actor_count);
  WEFT_CHECK(worker.profile.capacity.gpu_memory == 0 || shared_bytes <= worker.profile.capacity.gpu_memory);
  WEFT_CHECK(gang_slots == worker.gang_slots && gang_slots <= worker.profile.capacity.cpus);
  std::uint64_t stored_bytes = 0;
  for (const TaskId id : worker.stored) {
    const Task::Extra& extra = *graph.at(id).extra;
    WEFT_CHECK(std::count(extra.replicas.begin(), extra.replicas.end(), &worker) == 1);
    stored_bytes += extra.size;
  }
  WEFT_CHECK(stored_bytes == worker.stored_bytes);
}

void check_shared_state(const Components& c) {
  absl::flat_hash_map<const Task*, std::size_t> calls;
  c.graph.tasks().for_each([&](const Task& task) {
    if (task.is_actor_call() && task.pending()) ++calls[&ActorTable::actor_of(task)];
    if (task.is_request()) WEFT_CHECK(!task.pending() || c.primitives.find(task.id) != nullptr);
    WEFT_CHECK(!task.is_actor_call() || task.state != TaskState::ready);
  });
  for (const auto& [id, actor] : c.actors.all()) {
    WEFT_CHECK(actor.call_count == calls[actor.task]);
    WEFT_CHECK(!actor.is_built || actor.task->state == TaskState::assigned);
    for (const Actor::SentCall& sent : actor.sent) WEFT_CHECK(c.graph.at(sent.id).state == TaskState::assigned);
  }
  std::uint64_t bytes = 0;
  for (const Item* item : c.primitives.items()) bytes += ItemStore::bytes_of(*item);
  WEFT_CHECK(bytes == c.primitives.stored_bytes());
}

void check_workers(const Components& c) {
  std::size_t recalls = 0;
  std::uint64_t running = 0;
  std::uint64_t slots_in_plans = 0;
  for (const auto& [name, worker] : c.workers.by_name()) {
    check_worker(*worker, c.graph);
    recalls += worker->recalling;
    running += worker->load.running;
    slots_in_plans += WorkerSet::is_in_plans(*worker) ? worker->profile.capacity.cpus : 0;
  }
  WEFT_CHECK(recalls == c.stealer.recalls_in_flight() && running == c.workers.load_totals().running);
  WEFT_CHECK(slots_in_plans == c.workers.slots_in_plans());
  for (const auto& [id, wait] : c.waits) WEFT_CHECK(c.graph.find(id) != nullptr && c.graph.at(id).worker() != nullptr);
}

}  // namespace

void check_invariants(const Components& components) {
  Recounts recounts = recount_references(components);
  components.graph.tasks().for_each([&](const Task& task) {
    check_task(task, recounts[&task]);
    components.calls.check(task);
    WEFT_CHECK(!task.assignment.has_early_result || components.early_results.holds(task));
  });
  check_totals(components);
  check_pools(components);
  check_workers(components);
  check_shared_state(components);
}

}  // namespace weft::detail::scheduler
