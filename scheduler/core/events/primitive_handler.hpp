#pragma once

#include <string>

#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/shared_state/primitive_table.hpp"
#include "scheduler/core/shared_state/taken_items.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"

namespace weft::detail::scheduler {

/// Answers the requests to locks, semaphores, events, queues and variables, in the order of their arrival, by ending
/// their tasks. It also reports the items that are lost with those who have taken them.
class PrimitiveHandler {
 public:
  PrimitiveHandler(const Time& now, const PeerTable& peers, Outbox& outbox, const TaskGraph& graph,
                   PrimitiveTable& primitives, TakenItems& taken, TaskTransitions& transitions)
      : now_{now},
        peers_{peers},
        outbox_{outbox},
        graph_{graph},
        primitives_{primitives},
        taken_{taken},
        transitions_{transitions} {}

  /// Takes a request whose task has just been made, and waits. `futures` are those inside the request's value.
  void on_request(Task& task, TaskId owner, PrimitiveRequest request, TaskIds futures);
  /// Answers the waiting requests that have become possible.
  void serve_waiters();

  /// Ends the waits and the holds of a peer that has gone.
  void remove_peer(const Peer& peer);
  /// The task's try has ended without a result. Returns whether items are lost with it: its own, or those of the
  /// children that its next try will not find.
  [[nodiscard]] bool loses_items(Task& task, bool keeps_children);
  /// The task has taken items, and its try has ended without a result, as `how` says. Warns, and returns the text.
  std::string report_lost_items(Task& task, const std::string& how);

 private:
  [[nodiscard]] std::string find_mistake(Primitive& primitive, const PrimitiveRequest& request) const;
  /// Returns false if the request is not possible yet.
  bool try_to_answer(OpenRequest& request);
  [[nodiscard]] bool is_still_wanted(const OpenRequest& request) const;
  void refuse(OpenRequest& request);
  void undo(TaskId id);

  const Time& now_;
  const PeerTable& peers_;
  Outbox& outbox_;
  const TaskGraph& graph_;
  PrimitiveTable& primitives_;
  TakenItems& taken_;
  TaskTransitions& transitions_;
  FailurePtr refusal_ = make_failure(Failure::Kind::cancelled, "the wait was cancelled.");
};

}  // namespace weft::detail::scheduler
