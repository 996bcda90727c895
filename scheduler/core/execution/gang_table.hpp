#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "scheduler/core/cache/task_keys.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/gang.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Takes each gang through its phases: it assembles the members, runs their collectives, and aborts a try when a member
/// fails or leaves its worker. Where a gang must fail, the failure is returned for the caller to apply.
/// GangPlacer chooses the workers.
class GangTable {
 public:
  GangTable(Outbox& outbox, WorkerSet& workers, TaskGraph& graph, TaskStates& states, TaskKeys& keys)
      : outbox_{outbox}, workers_{workers}, graph_{graph}, states_{states}, keys_{keys} {}

  /// Adds a new task to its gang. Returns the gang's failure if the gang has failed already.
  [[nodiscard]] FailurePtr add_member(const Peer& submitter, Task& task);
  /// Call this when a member is on no worker and has its inputs. The leader becomes ready once that is true of all
  /// members. Returns the member failure of the last try if the gang has no retries left.
  [[nodiscard]] FailurePtr on_member_ready(Task& member);
  /// Takes a ready gang out of its pool again, because a member has lost an input.
  void on_input_lost(Gang& gang);
  /// Begins a try. The caller then passes every member to `on_member_placed`, and sends it to its worker.
  static void begin_try(Gang& gang);
  void on_member_placed(Task& member, WorkerState& worker);
  /// Records that a member has reached a collective, and answers all members once the last one has.
  /// Throws ProtocolError if a correct worker could not have sent it.
  void on_collective(const Peer& sender, Collective& collective);
  /// Ends the current try and interrupts the members. Whether the try counts as a failure is decided when all members
  /// have left their workers, because by then the scheduler knows whether one of those workers has died.
  void abort_try(Gang& gang, const FailurePtr& member_failure);
  void on_member_left_worker(Task& member);
  /// Notes that the member's worker has died, so that the current try does not count as a failure.
  static void on_worker_lost(const Task& member) { member.gang()->lost_a_worker = true; }
  /// Unlinks the members from the gang. The caller must hold a pointer that keeps the gang alive.
  static void disband(Gang& gang);
  /// Forgets the gangs that a departed peer had not finished submitting.
  void remove_submitter(PeerId id) { incomplete_.erase(id); }

  /// Whether anything refers to any member, even as lineage: a member cannot be started again by itself later.
  [[nodiscard]] static bool is_referenced(const Task& member);

 private:
  void finish_collective(Gang& gang);

  Outbox& outbox_;
  WorkerSet& workers_;
  TaskGraph& graph_;
  TaskStates& states_;
  TaskKeys& keys_;

  /// The gangs whose members have not all been submitted, by submitter and by the submitter's number for the gang.
  std::map<PeerId, std::map<std::uint64_t, std::shared_ptr<Gang>>> incomplete_;
};

}  // namespace weft::detail::scheduler
