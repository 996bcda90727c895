#pragma once

#include "scheduler/core/data/payload_store.hpp"
#include "scheduler/core/graph/families.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/shared_state/actor_table.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"

namespace weft::detail::scheduler {

/// Applies what happens to the object of an actor on its worker: it is built, saved or lost. An object that has been
/// built is never built again from its arguments, and a call that a worker may have started is never sent again.
class ActorHandler {
 public:
  ActorHandler(Outbox& outbox, const TaskGraph& graph, Families& families, TaskStates& states, PayloadStore& payloads,
               ActorTable& actors, TaskTransitions& transitions)
      : outbox_{outbox},
        graph_{graph},
        families_{families},
        states_{states},
        payloads_{payloads},
        actors_{actors},
        transitions_{transitions} {}

  /// Both throw ProtocolError if the task is no actor in the right state.
  void on_built(Task& task);
  void on_saved(Task& task, Result& saved);
  /// An actor or a call has been given back by its worker. Call this while it is still assigned.
  void on_returned(Task& task);
  /// Fails the actors of a worker that has gone, and the calls that it had.
  void on_worker_lost(WorkerState& worker, const WorkerExit& worker_exit);

 private:
  Outbox& outbox_;
  const TaskGraph& graph_;
  Families& families_;
  TaskStates& states_;
  PayloadStore& payloads_;
  ActorTable& actors_;
  TaskTransitions& transitions_;
};

}  // namespace weft::detail::scheduler
