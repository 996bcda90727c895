#include "scheduler/core/transitions/value_transitions.hpp"

namespace weft::detail::scheduler {

ValueTransitions::ValueTransitions(Outbox& outbox, TaskGraph& graph, TaskStates& states, Broadcasts& broadcasts,
                                   ReplicaManager& replicas, Drainer& drainer, Lineage& lineage, ReplicaRepair& repair,
                                   CallTable& calls, LoadQueue& loads, Assignments& assignments)
    : outbox_{outbox},
      graph_{graph},
      states_{states},
      broadcasts_{broadcasts},
      replicas_{replicas},
      drainer_{drainer},
      lineage_{lineage},
      repair_{repair},
      calls_{calls},
      loads_{loads},
      assignments_{assignments} {}

void ValueTransitions::add_replica(WorkerState& worker, TaskId id) {
  Task* task = graph_.find(id);
  if (task != nullptr && task->state == TaskState::checkpointed) {
    states_.set(*task, TaskState::stored);
    loads_.on_first_replica(id);
  }
  if (task != nullptr && task->state == TaskState::stored) {
    if (ReplicaManager::add(*task, worker)) broadcasts_.on_fetch_ended(*task, worker.id);
    return;
  }
  // If the task is on this worker, the value is the task's new result, and the report of that is on its way.
  if (task == nullptr || task->worker() != &worker) outbox_.to(worker).drops.push_back(id);
}

void ValueTransitions::remove_replica(Task& task, WorkerState& worker) {
  if (!ReplicaManager::remove(task, worker)) return repair_.watch(task);
  drop_replicas(task);
  leave_workers(task);
  graph_.queue_review(task);
  assignments_.on_value_lost();
}

void ValueTransitions::free_replicas(Task& task) {
  // A value that cannot be recomputed stays for as long as the lineage of other tasks starts from it.
  if (task.pin_mode == Task::PinMode::none && task.lineage_ref_count > 0 && !task.in_checkpoint()) return;
  drop_replicas(task);
  graph_.unpin_contents(task);
  leave_workers(task);
}

void ValueTransitions::evacuate(Task& task, Value value) {
  task.extra->in_checkpoint = false;
  drop_replicas(task);
  states_.set(task, TaskState::evacuated);
  states_.set_pin_mode(task, Task::PinMode::none);
  task.payload = std::move(value);
  drainer_.on_evacuated(task);
  graph_.queue_review(task);
}

void ValueTransitions::on_checkpoint_damaged(Task& task) {
  if (!task.in_checkpoint()) return;
  task.extra->in_checkpoint = false;
  task.extra->history.checkpoint_damaged = true;
  if (task.state != TaskState::checkpointed) return;
  states_.set(task, TaskState::released);
  graph_.queue_review(task);
  assignments_.on_value_lost();
}

void ValueTransitions::drop_replicas(Task& task) {
  replicas_.drop_all(task);
  lineage_.on_replicas_dropped(task);
}

// Sets the state of a stored task that has no replica left.
void ValueTransitions::leave_workers(Task& task) {
  if (task.in_checkpoint()) return states_.set(task, TaskState::checkpointed);
  calls_.abandon_if_runner(task);
  states_.set(task, TaskState::released);
}

}  // namespace weft::detail::scheduler
