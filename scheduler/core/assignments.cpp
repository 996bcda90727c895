// The part of SchedulerCore that sends tasks to workers, and takes them back for idle ones.

#include <algorithm>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t max_results_sent_ahead = 8192;

void count_down(std::map<std::int32_t, std::size_t>& counts, std::int32_t priority) {
  const auto entry = counts.find(priority);
  if (--entry->second == 0) counts.erase(entry);
}

}  // namespace

void SchedulerCore::assign(Task& task, Peer& worker, bool pinned) {
  for (Task* next = &task; next != nullptr; pinned = false) {
    send(*next, worker, pinned);
    next = next->dependents.empty() ? nullptr : tasks_.find(next->dependents.front());
    if (next != nullptr && worker_to_follow(*next) != &worker) next = nullptr;
  }
  workforce_.update(worker);
}

void SchedulerCore::send(Task& task, Peer& worker, bool pinned) {
  set_state(task, State::assigned);
  attach(task, worker);
  ++worker.sent;

  Orders& orders = mail(worker);
  if (task.troubled || task.failures > 0 || task.level >= level::nested)
    worker.blames_known = blames_.copy_since(worker.blames_known, orders.crash_records);
  TaskSpec& spec = orders.assigns.emplace_back();
  spec.id = task.id;
  spec.function = task.function->id;
  spec.arguments = task.bytes;
  spec.policy = task.policy;
  spec.failures = task.failures;
  spec.losses = task.losses;
  spec.level = task.level;
  spec.place = pinned ? TaskSpec::Place::pinned : TaskSpec::Place::anywhere;
  spec.inputs.reserve(task.input_count);
  for (const Task* link : task.links)
    (spec.inputs.size() < task.input_count ? spec.inputs : spec.futures).push_back(link->id);
  if (task.family) {
    spec.path = task.family->path;
    task.family->child_finished = false;
    offer_children(task, orders);
  }
  // The worker asks for any input that it is not told of here.
  for (Task* input : task.inputs()) {
    if (!input->has_value() || input->sent_in_batch == worker.batch || orders.results.size() >= max_results_sent_ahead)
      continue;
    if (input->state == State::stored && worker.stored.contains(input->id)) continue;
    input->sent_in_batch = worker.batch;
    orders.results.push_back(direct_reader(*input, worker));
  }
}

void SchedulerCore::attach(Task& task, Peer& worker) {
  task.worker = &worker;
  task.assigned_at = now_;
  worker.assigned.push_back(task);
  ++worker.assigned_count;
  ++worker.priorities[task.priority()];
  ++assigned_priorities_[task.priority()];
  task.reserving = task.policy && task.policy->needs.reserves();
  if (task.reserving) worker.reserved.reserve(task.needs());
  if (task.reserving && task.needs().gpus > 0) worker.gpu_tasks_recalled = false;
  if (task.in_gang()) worker.gang_slots += task.needs().cpus;
  if (task.input_count > 0 && (task.reserving || task.in_gang())) reserving_readers_.insert(task.id);
}

void SchedulerCore::unreserve(Task& task) {
  if (task.reserving) task.worker->reserved.unreserve(task.needs());
  task.reserving = false;
}

void SchedulerCore::detach(Task& task) {
  unreserve(task);
  Peer& worker = *std::exchange(task.worker, nullptr);
  worker.assigned.erase(task);
  --worker.assigned_count;
  count_down(worker.priorities, task.priority());
  count_down(assigned_priorities_, task.priority());

  if (task.policy) reserving_readers_.erase(task.id);
  if (task.started) blockages_.erase(task.id);
  task.started = task.withdrawn = task.moved = false;
  review_later(task);
  if (!task.in_gang()) return;
  worker.gang_slots -= task.needs().cpus;
  if (worker.starting_member == &task) worker.starting_member = nullptr;
  if (task.gang() != nullptr) member_left(task);
}

void SchedulerCore::withdraw(Task& task) {
  if (task.withdrawn) return;
  task.withdrawn = true;
  mail(*task.worker).withdrawals.push_back(task.id);
}

// Computing a lost input again may take the very things that its dependent has reserved.
void SchedulerCore::recall_for_lost_inputs() {
  std::erase_if(reserving_readers_, [&](TaskId id) { return tasks_.find(id)->started; });
  for (const TaskId id : reserving_readers_) {
    Task& task = *tasks_.find(id);
    if (task.has_inputs()) continue;
    if (task.gang() != nullptr)
      break_up(*task.gang(), nullptr);
    else if (task.reserving)
      withdraw(task);
  }
}

// The busy worker chooses which tasks to give up. They stay its own until it says that it has.
void SchedulerCore::steal() {
  const bool nested_only = workforce_.count(Roster::idle) == 0;
  const std::size_t thieves = workforce_.count(nested_only ? Roster::idle_for_nested : Roster::idle);
  const std::size_t victims = workforce_.count(nested_only ? Roster::spare_nested : Roster::spare);
  if (thieves == 0 || victims == 0) return;
  const std::uint64_t thieves_each = (thieves + victims - 1) / victims;
  while (recalls_under_way_ < thieves) {
    Peer* victim = nested_only ? workforce_.next<Roster::spare_nested>() : workforce_.next<Roster::spare>();
    if (victim == nullptr) return;
    const std::uint64_t spare = nested_only ? victim->load.spare_nested : victim->load.spare;
    Orders& orders = mail(*victim);
    orders.recall = static_cast<std::uint32_t>((spare * thieves_each + thieves_each) / (thieves_each + 1));
    orders.recall_nested_only = nested_only;
    victim->recalling = true;
    ++recalls_under_way_;
    workforce_.update(*victim);
  }
}

// A GPU that is idle after placement could take a task that stands in line for another.
void SchedulerCore::recall_gpu_tasks() {
  constexpr std::size_t max_asked_per_pass = 16;
  if (workforce_.count(Roster::idle_gpu) == 0) return;
  for (std::size_t left = std::min(workforce_.count(Roster::waiting_for_gpu), max_asked_per_pass); left > 0; --left) {
    Peer& busy = *workforce_.next<Roster::waiting_for_gpu>();
    const Peer& idle = *workforce_.next<Roster::idle_gpu>();
    const Task* last = busy.assigned.back();
    while (last != nullptr && !(last->reserving && last->needs().gpus > 0)) last = busy.assigned.before(*last);
    if (last == nullptr || !workforce_.takes(idle, *last) || !last->needs().allow(idle.profile.name) ||
        !last->needs().fit(idle.profile.capacity, idle.reserved))
      continue;
    mail(busy).recall_gpu_tasks = busy.gpu_tasks_recalled = true;
    workforce_.update(busy);
  }
}

}  // namespace weft::detail
