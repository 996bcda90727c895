#include "scheduler/core/events/submission_handler.hpp"

#include <fmt/core.h>

#include <memory>
#include <span>
#include <utility>

#include "scheduler/core/graph/families.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"

namespace weft::detail::scheduler {
namespace {

void note_builder(Task* task) {
  for (; task != nullptr && !task->has_built_actor; task = task->family ? task->family->parent : nullptr)
    task->has_built_actor = true;
}

}  // namespace

SubmissionHandler::SubmissionHandler(const CoreSettings& settings, const PeerTable& peers, Outbox& outbox,
                                     SetupRegistry& setups, TaskGraph& graph, TaskStates& states,
                                     PayloadStore& payloads, const TaskKeys& keys, CallTable& calls,
                                     LabelRecorder& labels, GangTable& gangs, Assignments& assignments,
                                     ActorTable& actors, TaskTransitions& transitions, PrimitiveHandler& primitives)
    : settings_{settings},
      peers_{peers},
      outbox_{outbox},
      setups_{setups},
      graph_{graph},
      states_{states},
      payloads_{payloads},
      keys_{keys},
      calls_{calls},
      labels_{labels},
      gangs_{gangs},
      assignments_{assignments},
      actors_{actors},
      transitions_{transitions},
      primitives_{primitives} {}

FailurePtr forgotten_task_failure() {
  return make_failure(Failure::Kind::data_lost,
                      "a future refers to a task that the scheduler has forgotten, because what held it was cancelled "
                      "or lost. Submit that task again.");
}

void SubmissionHandler::submit(Peer& sender, TaskSpec& spec) {
  validate(sender, spec);
  if (spec.function == FunctionId::primitive) return submit_request(sender, spec);
  Dependencies dependencies;
  const bool has_all_dependencies =
      (spec.inputs.empty() && spec.futures.empty()) || find_dependencies(spec, dependencies);
  if (is_actor_call(spec.policy)) {
    if (!has_all_dependencies) spec.policy = nullptr;  // It fails at once, and never reaches its actor.
    if (has_all_dependencies && !dependencies.back()->is_actor()) throw ProtocolError{"a call has no actor"};
  }

  Task& task = graph_.create(spec.id, spec.function);
  sender.last_submitted = spec.id;
  if (has_all_dependencies && !dependencies.empty()) {
    task.dependencies = std::move(dependencies);
    task.input_count = static_cast<std::uint32_t>(spec.inputs.size());
  }
  task.policy = std::move(spec.policy);
  task.payload = std::move(spec.arguments);
  task.level = spec.level;
  task.hints = spec.hints;
  task.already_counted = spec.place == TaskSpec::Place::finished;
  // An actor has no path even if a task has made it.
  task.is_root = spec.path == TaskPath::none && !(task.is_actor() && sender.worker);
  task.is_data = task.scattered();
  const bool is_on_sender = spec.place != TaskSpec::Place::anywhere;
  states_.add(task);
  states_.set(task, is_on_sender ? TaskState::assigned : TaskState::waiting);
  states_.set_pin_mode(task, Task::PinMode::values);
  if (is_on_sender) assignments_.add(task, *sender.worker);

  if (task.is_actor()) {
    actors_.add(task);
    note_builder(graph_.find_on(sender, spec.parent));
  }
  if (task.is_actor_call()) actors_.add_call(task, caller_of(sender, spec));
  calls_.on_submitted(task);
  payloads_.update(task);
  if (task.in_payload_store) payloads_.on_submitted_by(sender);
  if (task.in_gang()) {
    if (const FailurePtr failure = gangs_.add_member(sender, task)) transitions_.fail(task, failure);
  }
  if (!has_all_dependencies) return transitions_.fail(task, forgotten_task_failure());
  if (spec.path != TaskPath::none && task.pending()) link_to_parent(sender, task, spec);
  labels_.on_submitted(task);
  if (task.state == TaskState::waiting) start(task, spec);
}

// A request is no work of the user's, so it is not counted, and has no parent whose next try could reuse its answer.
void SubmissionHandler::submit_request(Peer& sender, TaskSpec& spec) {
  PrimitiveRequest request = decode_request(std::move(spec.arguments));
  Dependencies contents;
  (void)find_dependencies(spec, contents);
  Task& task = graph_.create(spec.id, spec.function);
  sender.last_submitted = spec.id;
  task.already_counted = true;
  states_.add(task);
  states_.set(task, TaskState::waiting);
  states_.set_pin_mode(task, Task::PinMode::values);
  task.blocker = Task::Blocker::primitive;
  calls_.on_submitted(task);
  const bool has_owner = graph_.find_on(sender, spec.parent) != nullptr;
  primitives_.on_request(task, has_owner ? spec.parent : TaskId::none, std::move(request), std::move(spec.futures));
}

// The calls that an actor makes keep their order from one of its own calls to the next. All threads outside tasks count
// as one caller.
TaskId SubmissionHandler::caller_of(const Peer& sender, const TaskSpec& call) const {
  const Task* parent = graph_.find_on(sender, call.parent);
  if (parent == nullptr) return make_task_id(sender.id, 0);
  return parent->is_actor_call() && parent->pending() ? ActorTable::actor_of(*parent).id : parent->id;
}

void SubmissionHandler::validate(const Peer& sender, const TaskSpec& spec) {
  if (origin_of(spec.id) != sender.id || spec.id <= sender.last_submitted)
    throw ProtocolError{"a task has an id that is not its submitter's next"};
  const bool is_on_sender = spec.place != TaskSpec::Place::anywhere;
  if (is_on_sender && !(sender.worker && policy_of(spec.policy).needs.plain()))
    throw ProtocolError{"a task claims a place that it cannot have"};
  if (spec.function == FunctionId::scatter && policy_of(spec.policy).needs.gang != 0)
    throw ProtocolError{"scattered data claims to be in a gang"};
  if (spec.function == FunctionId::scatter && !spec.inputs.empty())
    throw ProtocolError{"scattered data claims to have inputs"};
  if (policy_of(spec.policy).shared_parts.size() > spec.inputs.size())
    throw ProtocolError{"a task has more shared parts than inputs"};
  if (spec.policy && spec.policy->is_setup) throw ProtocolError{"a task claims to be a setup"};
  if (is_join(spec.function) &&
      (spec.policy || is_on_sender || (spec.function == FunctionId::first_of && spec.inputs.empty())))
    throw ProtocolError{"a join is malformed"};
  if (spec.function == FunctionId::primitive && (spec.policy || is_on_sender || !spec.inputs.empty()))
    throw ProtocolError{"a request to a primitive is malformed"};
  if (!spec.policy || spec.policy->actor_role == ActorRole::none) return;
  const TaskPolicy& policy = *spec.policy;
  if (spec.function == FunctionId::scatter || policy.needs.gang != 0 || policy.actor_role == ActorRole::saved ||
      (policy.actor_role == ActorRole::call ? spec.futures.empty() || policy.needs != ResourceSet{.cpus = 0}
                                            : policy.durable || policy.needs.cpus == 0))
    throw ProtocolError{"an actor or its call is malformed"};
}

// Returns false if the scheduler has forgotten one of the dependencies.
bool SubmissionHandler::find_dependencies(const TaskSpec& spec, Dependencies& found) const {
  bool found_all = true;
  found.reserve(spec.inputs.size() + spec.futures.size());
  for (const std::span<const TaskId> ids : {std::span<const TaskId>{spec.inputs}, std::span{spec.futures}}) {
    for (const TaskId id : ids) {
      Task* dependency = graph_.find(id);
      if (dependency == nullptr && !peers_.may_have_submitted(id))
        throw ProtocolError{"a task refers to one that was never submitted"};
      // Lineage could bring a request back, as a task for a worker.
      if (dependency != nullptr && dependency->is_request()) throw ProtocolError{"a task refers to a request"};
      found_all &= dependency != nullptr;
      found.push_back(dependency);
    }
  }
  return found_all;
}

void SubmissionHandler::link_to_parent(const Peer& sender, Task& child, const TaskSpec& spec) {
  child.ensure_family().path = spec.path;
  Task* parent = graph_.find_on(sender, spec.parent);
  if (parent == nullptr || parent == &child) return;
  if (parent->state != TaskState::failed) return Families::link(*parent, child);
  if (!child.already_counted) transitions_.fail(child, TaskTransitions::ancestor_stopped(*parent));
}

void SubmissionHandler::start(Task& task, TaskSpec& spec) {
  if (task.needs().gpus > 1)
    return transitions_.fail(
        task, make_failure(Failure::Kind::unschedulable, task.name() + " " + task.needs().too_many_gpus()));
  if (task.scattered()) {
    if (task.payload.size() <= small_value_limit)
      return transitions_.finish_with_value(task, std::exchange(task.payload, {}), std::move(spec.futures));
    if (task.is_shared_part()) task.ensure_extra().reader_policy = task.policy;
    task.policy = policy_for_data(task, task.is_shared_part() ? std::vector<std::string>{} : task.needs().workers);
  }
  transitions_.evaluate(task);
}

void SubmissionHandler::submit_setup(const Peer& sender, TaskSpec& call) {
  SetupRegistry::validate(sender, call);
  if (graph_.find(call.id) != nullptr) throw ProtocolError{"a setup has the id of a task"};
  const bool is_clients_first = call.policy->setup == TaskId::none;
  if (is_clients_first && setups_.has_setup_of_other_client(sender.id)) {
    outbox_.warn(
        fmt::format("setup {} runs on workers that also serve another client's tasks, which have a setup of their own. "
                    "Where the two set the same globals, the tasks of both see the later value.",
                    graph_.function(call.function).name));
  }
  const Key key = settings_.checkpointing ? keys_.key_of_call(call.function, call.arguments, call.policy) : Key{};
  setups_.add(std::move(call), key);
}

}  // namespace weft::detail::scheduler
