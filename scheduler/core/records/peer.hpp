#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/containers/list.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

struct Peer;

/// What a worker says about itself when it joins.
struct WorkerProfile {
  std::string name;
  std::string host{};
  AddressPtr address{};  ///< The worker's data port.
  ResourceSet capacity{};
};

/// The lists in which WorkerSet keeps workers, so that no decision has to search all workers.
enum class WorkerList : std::uint8_t {
  usable,                ///< Neither suspended, draining nor being replaced.
  draining,              ///< Draining or being replaced, and not suspended.
  idle,                  ///< Would start any plain task at once.
  idle_for_nested,       ///< Would start a nested task at once, but takes no root tasks.
  with_room,             ///< Has room in its window for any plain task.
  with_room_for_nested,  ///< Has room in its window, but takes no root tasks.
  stealable,             ///< Would give back some ready tasks.
  stealable_nested,      ///< Would give back some ready nested tasks.
  idle_gpu,              ///< Has a free GPU and an idle slot.
  gpu_queue,             ///< May have tasks queued for its GPU, and has not been asked to return them.
  saturated,             ///< Takes only the nested tasks that are needed.
  in_plans,              ///< Takes planned tasks, though its window for them may be full at the moment.
};
/// The tag of the list link for one WorkerList.
template <WorkerList>
struct On;

/// The scheduler's view of a peer that runs tasks and stores values.
struct WorkerState : Link<On<WorkerList::usable>>,
                     Link<On<WorkerList::draining>>,
                     Link<On<WorkerList::idle>>,
                     Link<On<WorkerList::idle_for_nested>>,
                     Link<On<WorkerList::with_room>>,
                     Link<On<WorkerList::with_room_for_nested>>,
                     Link<On<WorkerList::stealable>>,
                     Link<On<WorkerList::stealable_nested>>,
                     Link<On<WorkerList::idle_gpu>>,
                     Link<On<WorkerList::gpu_queue>>,
                     Link<On<WorkerList::saturated>>,
                     Link<On<WorkerList::in_plans>> {
  /// Whether more tasks would only pile up on the worker.
  [[nodiscard]] bool is_congested() const {
    return queued_fetches > 0 || load.full || load.saturated || has_unsent_arguments();
  }
  /// Whether the next batch of orders has as many bytes of arguments as a batch should.
  [[nodiscard]] bool has_unsent_arguments() const { return unsent_argument_bytes >= std::uint64_t{32} << 20; }
  /// How many more tasks the worker would start at once. Negative if it has been sent more than that.
  [[nodiscard]] std::int64_t idle() const {
    return is_congested() ? 0 : static_cast<std::int64_t>(load.idle_window_end - sent);
  }
  /// How many more tasks fit in the worker's window. Negative if it has been sent more than that.
  [[nodiscard]] std::int64_t room() const {
    return is_congested() ? 0 : static_cast<std::int64_t>(load.window_end - sent);
  }
  [[nodiscard]] bool is_usable() const { return !suspended && !draining && !replacing; }
  /// Whether a task that starts now is short, or is expected to end before the worker does.
  [[nodiscard]] bool has_time_for(const ResourceSet& needs, Time now) const {
    return needs.duration <= max_short_duration || now + needs.duration <= deadline;
  }

  PeerId id{};
  Peer* peer = nullptr;  ///< The record that owns this one.
  WorkerProfile profile;
  Time joined{};
  Time deadline = never;  ///< When the worker will be ended, for its Slurm job or its lifetime.
  /// The latest deadline that the worker had before it drained. Preemption and SIGTERM end a worker sooner.
  std::optional<Time> planned_end;
  WorkerLoad load;
  std::uint64_t tasks_finished = 0;
  bool draining = false;
  bool replacing = false;  ///< A task ignores its stop flag, so the worker exits once its values are safe.
  bool suspended = false;  ///< The connection is gone, and the scheduler waits to learn how the worker exited.
  bool changed = false;    ///< WorkerSet has updated the worker since the last pass.

  // The tasks on the worker, which Assignments maintains.
  List<Task> assigned;
  std::size_t assigned_count = 0;
  std::map<std::int32_t, std::size_t> priorities;  ///< How many assigned tasks have each priority.
  ResourceSet reserved;
  std::vector<Task*> reserving;             ///< The tasks whose needs make up `reserved`, oldest first.
  std::uint64_t unsent_argument_bytes = 0;  ///< The large arguments in the worker's next batch of orders.
  std::uint32_t gang_slots = 0;             ///< The slots that the assigned members of gangs take.
  std::uint32_t actor_count = 0;            ///< The actors among `assigned`.
  std::uint64_t sent =
      0;  ///< Assignments since the worker joined, but for calls of actors. The windows in `load` use the same count.
  /// The member that holds a slot while it waits for the rest of its gang to start. A worker has at most one, because
  /// two could each hold a slot that the other's gang needs. GangTable sets it, and clears it when the gang has
  /// started.
  const Task* starting_member = nullptr;

  // The values on the worker, which the components in data/ maintain.
  absl::btree_set<TaskId> stored;
  std::uint64_t stored_bytes = 0;
  std::vector<Upload> uploads_owed;  ///< The values that the worker has been asked to send to the scheduler.
  std::uint32_t queued_fetches = 0;  ///< The values for which the worker waits in a queue of Broadcasts.

  std::uint64_t crash_log_version = 0;  ///< The version of the CrashLog that the worker has been sent.
  bool reserved_for_gang = false;       ///< The worker is part of the GangReservation.
  bool warned_of_actors = false;    ///< Clients have been told that the draining worker has an actor that cannot move.
  bool recalling = false;           ///< The worker has yet to answer WorkStealer's request for tasks.
  bool gpu_tasks_recalled = false;  ///< The GPU's queue has been recalled since a task was last added to it.
};

/// What waits to be sent to one peer. Only Outbox writes it.
struct Outgoing {
  Orders orders;
  std::uint64_t batch = 0;  ///< A number that distinguishes `orders` from every other batch of any peer.
  /// The tasks whose results the peer is due. Each result is looked up only when the peer can take it, so a slow peer
  /// costs 8 bytes for each task.
  std::deque<TaskId> notifications;
  bool dirty = false;  ///< The peer has been listed as a recipient, and has not yet taken everything.
};

/// How often a peer holds each task.
using Holds = absl::btree_map<TaskId, std::uint32_t>;

/// A client or a worker, as something that submits tasks, holds futures and receives orders.
struct Peer {
  PeerId id{};
  TaskId last_submitted{};
  Holds holds;  ///< Counts of holds, other than Task::held_by_submitter.
  Outgoing outgoing;
  std::unique_ptr<WorkerState> worker;  ///< Null for a client.
};

}  // namespace weft::detail::scheduler
