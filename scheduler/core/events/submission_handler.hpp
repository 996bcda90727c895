#pragma once

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/cache/label_recorder.hpp"
#include "scheduler/core/cache/task_keys.hpp"
#include "scheduler/core/data/payload_store.hpp"
#include "scheduler/core/events/primitive_handler.hpp"
#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/execution/gang_table.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/peers/setup_registry.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"

namespace weft::detail::scheduler {

/// The failure for a future whose task the scheduler has forgotten. A future can outlast its task's record only inside
/// a task that was cancelled, or inside a value that was replaced.
[[nodiscard]] FailurePtr forgotten_task_failure();

/// Validates the tasks and setups that peers submit, and adds them to the graph or the registry.
/// Both methods throw ProtocolError for a submission that no correct peer makes.
class SubmissionHandler {
 public:
  SubmissionHandler(const CoreSettings& settings, const PeerTable& peers, Outbox& outbox, SetupRegistry& setups,
                    TaskGraph& graph, TaskStates& states, PayloadStore& payloads, const TaskKeys& keys,
                    CallTable& calls, LabelRecorder& labels, GangTable& gangs, Assignments& assignments,
                    ActorTable& actors, TaskTransitions& transitions, PrimitiveHandler& primitives);

  void submit(Peer& sender, TaskSpec& spec);
  void submit_setup(const Peer& sender, TaskSpec& call);

 private:
  using Dependencies = decltype(Task::dependencies);

  static void validate(const Peer& sender, const TaskSpec& spec);
  [[nodiscard]] bool find_dependencies(const TaskSpec& spec, Dependencies& found) const;
  void submit_request(Peer& sender, TaskSpec& spec);
  [[nodiscard]] TaskId caller_of(const Peer& sender, const TaskSpec& call) const;
  void link_to_parent(const Peer& sender, Task& child, const TaskSpec& spec);
  void start(Task& task, TaskSpec& spec);

  const CoreSettings& settings_;
  const PeerTable& peers_;
  Outbox& outbox_;
  SetupRegistry& setups_;
  TaskGraph& graph_;
  TaskStates& states_;
  PayloadStore& payloads_;
  const TaskKeys& keys_;
  CallTable& calls_;
  LabelRecorder& labels_;
  GangTable& gangs_;
  Assignments& assignments_;
  ActorTable& actors_;
  TaskTransitions& transitions_;
  PrimitiveHandler& primitives_;
};

}  // namespace weft::detail::scheduler
