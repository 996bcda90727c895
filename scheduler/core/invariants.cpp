#include <algorithm>

#include "common/base/check.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

using State = Task::State;

struct Recount {
  std::uint32_t needed_by = 0;
  std::uint32_t recipes_using = 0;
  std::uint32_t missing = 0;
};

void check_task(const Task& task, const Recount& recount) {
  WEFT_CHECK(task.needed_by == recount.needed_by);
  WEFT_CHECK(task.recipes_using == recount.recipes_using);
  WEFT_CHECK(task.grip == Task::Grip::none || task.missing == recount.missing);
  if (!task.under_review) {
    WEFT_CHECK(task.needed_by > 0 || task.recipes_using > 0 || task.worker != nullptr ||
               task.gang() != nullptr);  // Or it is a leak.
    WEFT_CHECK(task.needed_by > 0 || !task.pending() || task.withdrawn || task.gang() != nullptr);
    WEFT_CHECK(task.needed_by == 0 || task.state != State::released);
    WEFT_CHECK(task.gate != Task::Gate::join);
  }
  WEFT_CHECK(task.pending() == (task.grip == Task::Grip::values));
  WEFT_CHECK(task.state != State::waiting || task.missing > 0 || task.gate != Task::Gate::none);
  WEFT_CHECK(task.pending() || (!task.fired && task.gang() == nullptr));
  WEFT_CHECK(!task.is_join() || (task.state != State::ready && task.worker == nullptr));
  WEFT_CHECK(!task.archived || task.has_value());
  WEFT_CHECK(task.worker != nullptr ? task.state == State::assigned || task.state == State::failed
                                    : task.state != State::assigned);
  WEFT_CHECK((task.state == State::stored) == (task.extra && !task.extra->copies.empty()));
  WEFT_CHECK(task.state < State::stored || task.dependents.empty());
  WEFT_CHECK(task.pending() || !task.family || task.family->children.empty());
}

void check_worker(const Peer& worker, const IdTable<Task>& tasks) {
  ResourceSet reserved;
  std::size_t assigned = 0;
  std::uint32_t gang_slots = 0;
  for (const Task& task : worker.assigned) {
    WEFT_CHECK(task.worker == &worker && task.needs().allow(worker.profile.name));
    ++assigned;
    if (task.in_gang()) gang_slots += task.needs().cpus;
    if (!task.reserving) continue;
    ResourceSet exclusive = reserved;
    exclusive.gpus = 0;  // The worker itself keeps the tasks for its card apart.
    WEFT_CHECK(task.needs().fit(worker.profile.capacity, exclusive));
    reserved.reserve(task.needs());
  }
  WEFT_CHECK(reserved == worker.reserved && assigned == worker.assigned_count);
  WEFT_CHECK(gang_slots == worker.gang_slots && gang_slots <= worker.profile.capacity.cpus);
  std::uint64_t stored_bytes = 0;
  for (const TaskId id : worker.stored) {
    const Task::Extra& extra = *tasks.find(id)->extra;
    WEFT_CHECK(std::count(extra.copies.begin(), extra.copies.end(), &worker) == 1);
    stored_bytes += extra.size;
  }
  WEFT_CHECK(stored_bytes == worker.stored_bytes);
}

}  // namespace

void SchedulerCore::check_invariants() const {
  absl::flat_hash_map<const Task*, Recount> recounts;
  recounts.reserve(tasks_.size());
  std::array<std::uint64_t, 7> states{};
  std::uint64_t charged = 0;
  std::uint64_t unread = 0;
  std::uint64_t results = 0;
  std::size_t readers = 0;
  std::size_t fired = 0;
  tasks_.for_each([&](const Task& task) {
    ++states[number(task.state)];
    charged += task.charged;
    unread += task.unread ? task.extra->size : 0;
    if (task.state == State::done && (!task.extra || task.extra->size == 0)) results += task.bytes.size();
    readers += task.reading;
    fired += task.fired;
    if (task.runs_call) WEFT_CHECK(calls_.at(keys_.at(task.id)).runner == &task);
    if (task.gate == Task::Gate::call) WEFT_CHECK(calls_.contains(keys_.at(task.id)));
    recounts[&task].needed_by += std::uint32_t{task.held_by_submitter} + std::uint32_t{task.fired} +
                                 std::uint32_t{task.saving} + std::uint32_t{task.family && task.family->kept};
    for (const Task* link : task.links)
      ++(task.grip == Task::Grip::values ? recounts[link].needed_by : recounts[link].recipes_using);
    for (const TaskId id : task.dependents) ++recounts[tasks_.find(id)].missing;
    if (!task.extra) return;
    for (const Task* pinned : task.extra->pins) ++recounts[pinned].needed_by;
  });
  for (const auto& [id, peer] : peers_) {
    for (const auto& [task, count] : peer->holds) recounts[tasks_.find(task)].needed_by += count;
  }
  for (const Unsettled& rest : unsettled_) {
    for (std::size_t i = rest.next; i < rest.dependents.size(); ++i)
      ++recounts[tasks_.find(rest.dependents[i])].missing;
  }
  for (const Task* task : being_copied_) ++recounts[task].needed_by;
  tasks_.for_each([&](const Task& task) { check_task(task, recounts[&task]); });
  WEFT_CHECK(states == state_counts_ && charged == recipe_bytes_);
  WEFT_CHECK(unread == unread_bytes_ && results == result_bytes_ && readers == readers_ && fired == fired_count_);
  WEFT_CHECK(keys_.size() == (settings_.checkpointing ? tasks_.size() : 0));

  std::size_t ready = 0;
  for (const auto& [needs, pool] : pools_.all()) ready += pool.ready.size();
  WEFT_CHECK(ready == states[number(State::ready)]);
  // No worker is left hungry.
  WEFT_CHECK(pass_due_ || pools_.plain().ready.empty() || pools_.plain().held_back ||
             workforce_.count(Roster::roomy) == 0);

  std::size_t recalls = 0;
  std::uint64_t running = 0;
  for (const auto& [name, worker] : workers()) {
    check_worker(*worker, tasks_);
    recalls += worker->recalling;
    running += worker->load.running;
  }
  WEFT_CHECK(recalls == recalls_under_way_ && running == workforce_.busyness().running);
  for (const auto& [id, blockage] : blockages_)
    WEFT_CHECK(tasks_.find(id) != nullptr && tasks_.find(id)->worker != nullptr);
}

}  // namespace weft::detail
