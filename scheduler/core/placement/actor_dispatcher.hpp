#pragma once

#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/shared_state/actor_table.hpp"
#include "scheduler/core/transitions/disconnect_cleanup.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"

namespace weft::detail::scheduler {

/// Does what each actor's state calls for: it sends the calls of one that serves, moves one off a draining worker, has
/// a saved one placed again once it is called, and fails the calls of one that has ended. No actor outlives the run.
class ActorDispatcher {
 public:
  ActorDispatcher(PassBudget& budget, const PeerTable& peers, Outbox& outbox, const DetachedTasks& detached,
                  ActorTable& actors, Assignments& assignments, TaskTransitions& transitions,
                  const DisconnectCleanup& cleanup)
      : budget_{budget},
        peers_{peers},
        outbox_{outbox},
        detached_{detached},
        actors_{actors},
        assignments_{assignments},
        transitions_{transitions},
        cleanup_{cleanup} {}

  /// Looks at the actors that are due, within the placements that the pass allows.
  void dispatch();
  /// Call this when a worker begins to drain.
  void on_draining(const WorkerState& worker);

 private:
  /// Each returns false if the pass has run out of placements.
  [[nodiscard]] bool advance(Actor& actor);
  [[nodiscard]] bool send_calls(Actor& actor);
  [[nodiscard]] bool fail_calls(Actor& actor);
  void leave_draining_worker(Actor& actor);
  void end_all_if_run_is_over();

  PassBudget& budget_;
  const PeerTable& peers_;
  Outbox& outbox_;
  const DetachedTasks& detached_;
  ActorTable& actors_;
  Assignments& assignments_;
  TaskTransitions& transitions_;
  const DisconnectCleanup& cleanup_;
};

}  // namespace weft::detail::scheduler
