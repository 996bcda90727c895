#include "scheduler/core/execution/assignments.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "scheduler/core/graph/families.hpp"

namespace weft::detail::scheduler {
namespace {

// A batch carries at most this many results ahead of the tasks that read them. The worker asks for any others.
constexpr std::size_t max_results_sent_ahead = 8192;
// A task with more inputs than this does not follow them to their worker.
constexpr std::size_t max_followed_inputs = 4;
// No task follows its inputs to a worker that has this many tasks.
constexpr std::size_t max_tasks_for_followers = 16384;

void count_down(std::map<std::int32_t, std::size_t>& counts, std::int32_t priority) {
  const auto entry = counts.find(priority);
  if (--entry->second == 0) counts.erase(entry);
}

}  // namespace

Assignments::Assignments(const Time& now, PlanEvents& plan_events, Outbox& outbox, WorkerSet& workers,
                         const CrashLog& crashes, TaskGraph& graph, WaitTable& waits, TaskStates& states,
                         ReplicaManager& replicas, GangTable& gangs, NeededTasks& needed)
    : now_{now},
      plan_events_{plan_events},
      outbox_{outbox},
      workers_{workers},
      crashes_{crashes},
      graph_{graph},
      waits_{waits},
      states_{states},
      replicas_{replicas},
      gangs_{gangs},
      needed_{needed} {}

void Assignments::assign(Task& task, WorkerState& worker, TaskSpec::Place place) {
  for (Task* next = &task; next != nullptr; place = TaskSpec::Place::anywhere) {
    send(*next, worker, place);
    next = next->dependents.empty() ? nullptr : graph_.find(next->dependents.front());
    if (next != nullptr && worker_to_follow(*next) != &worker) next = nullptr;
  }
  workers_.update(worker);
}

void Assignments::send(Task& task, WorkerState& worker, TaskSpec::Place place) {
  states_.set(task, TaskState::assigned);
  add(task, worker);
  task.assignment.borrowing = place == TaskSpec::Place::borrowing;
  task.assignment.planned = place == TaskSpec::Place::planned;
  if (!task.dependents.empty()) plan_events_.assigned.push_back(task.id);
  worker.sent += !task.is_actor_call();
  if (const std::size_t size = task.payload.size(); size > small_value_limit) worker.unsent_argument_bytes += size;

  Orders& orders = outbox_.to(worker);
  const TryHistory history = task.history();
  if (history.was_on_lost_worker || history.failures > 0 || task.level >= level::nested)
    crashes_.send_new_records(worker, orders);
  TaskSpec& spec = orders.assigns.emplace_back();
  spec.id = task.id;
  spec.function = task.is_data ? FunctionId::scatter : task.function->id;
  spec.arguments = task.payload;
  spec.policy = task.policy;
  spec.failures = history.failures;
  spec.losses = history.losses;
  spec.level = task.level;
  spec.place = place;
  spec.hints = task.hints;
  spec.inputs.reserve(task.input_count);
  for (const Task* input : task.inputs()) spec.inputs.push_back(input->id);
  for (const Task* future : std::span{task.dependencies}.subspan(task.input_count)) spec.futures.push_back(future->id);
  if (task.family) {
    spec.path = task.family->path;
    const Task* parent = task.parent();
    if (parent != nullptr && parent->worker() == &worker && task.plain()) spec.parent = parent->id;
    task.family->child_finished = false;
    Families::offer_children(task, orders);
  }
  if (task.needed) needed_.on_sent(task, orders);
  send_inputs(task, worker, orders);
}

void Assignments::send_inputs(const Task& task, const WorkerState& worker, Orders& orders) {
  for (Task* input : task.inputs()) {
    const std::uint64_t batch = worker.peer->outgoing.batch;
    if (!input->has_value() || input->sent_in_batch == batch || orders.results.size() >= max_results_sent_ahead)
      continue;
    if (input->state == TaskState::stored && worker.stored.contains(input->id)) continue;
    input->sent_in_batch = batch;
    orders.results.push_back(replicas_.result_for_reader(*input, worker));
  }
}

void Assignments::add(Task& task, WorkerState& worker) {
  const bool reserving = task.policy && task.policy->needs.reserves();
  task.assignment.worker = &worker;
  task.assignment.since = now_;
  task.assignment.reserving = reserving;
  worker.assigned.push_back(task);
  ++worker.assigned_count;
  worker.actor_count += task.is_actor();
  ++worker.priorities[task.priority()];
  ++priorities_[task.priority()];
  if (reserving) {
    worker.reserved.reserve(task.needs());
    worker.reserving.push_back(&task);
  }
  if (reserving && task.needs().gpus > 0) worker.gpu_tasks_recalled = false;
  if (task.in_gang()) worker.gang_slots += task.needs().cpus;
  if (task.input_count > 0 && (reserving || task.in_gang())) reserving_with_inputs_.insert(task.id);
}

void Assignments::unreserve(Task& task) {
  if (!std::exchange(task.assignment.reserving, false)) return;
  WorkerState& worker = *task.worker();
  worker.reserved.unreserve(task.needs());
  worker.reserving.erase(std::ranges::find(worker.reserving, &task));
}

void Assignments::remove(Task& task) {
  unreserve(task);
  WorkerState& worker = *task.worker();
  worker.assigned.erase(task);
  --worker.assigned_count;
  worker.actor_count -= task.is_actor();
  count_down(worker.priorities, task.priority());
  count_down(priorities_, task.priority());

  if (task.policy) reserving_with_inputs_.erase(task.id);
  if (task.assignment.started) waits_.erase(task.id);
  task.assignment = {};
  task.was_returned = false;
  graph_.queue_review(task);
  if (!task.in_gang()) return;
  worker.gang_slots -= task.needs().cpus;
  if (worker.starting_member == &task) worker.starting_member = nullptr;
  if (task.gang() != nullptr) gangs_.on_member_left_worker(task);
}

void Assignments::withdraw(Task& task) {
  if (!std::exchange(task.assignment.withdrawn, true)) outbox_.to(*task.worker()).withdrawals.push_back(task.id);
}

WorkerState* Assignments::worker_to_follow(const Task& task) const {
  if (task.state != TaskState::waiting || !task.plain() || task.was_returned ||
      task.input_count > max_followed_inputs || task.is_join())
    return nullptr;
  WorkerState* worker = nullptr;
  for (const Task* input : task.inputs()) {
    if (input->has_value()) continue;
    // Only the first dependent of an input follows it, or a wide fan-out would land on one worker.
    const bool is_first =
        input->state == TaskState::assigned && !input->dependents.empty() && input->dependents.front() == task.id;
    // The Planner balances the dependents of its own tasks over the workers.
    if (!is_first || input->assignment.planned || (worker != nullptr && worker != input->worker())) return nullptr;
    worker = input->worker();
  }
  if (worker == nullptr || worker->assigned_count >= max_tasks_for_followers || worker->has_unsent_arguments() ||
      !workers_.takes(*worker, task))
    return nullptr;
  const auto is_costly_to_fetch = [&](const Task* input) {
    return input->state == TaskState::stored && input->extra->size >= min_costly_input_bytes &&
           !worker->stored.contains(input->id);
  };
  return std::ranges::any_of(task.inputs(), is_costly_to_fetch) ? nullptr : worker;
}

void Assignments::recall_for_lost_inputs() {
  if (!std::exchange(value_was_lost_, false)) return;
  std::erase_if(reserving_with_inputs_, [&](TaskId id) { return graph_.at(id).assignment.started; });
  for (const TaskId id : reserving_with_inputs_) {
    Task& task = graph_.at(id);
    if (task.has_all_inputs()) continue;
    if (task.gang() != nullptr)
      gangs_.abort_try(*task.gang(), nullptr);
    else if (task.assignment.reserving)
      withdraw(task);
  }
}

}  // namespace weft::detail::scheduler
