#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Returns a result that says where the task's value is. Without a source, only the scheduler can deliver the value.
[[nodiscard]] Result location_of(const Task& task, const WorkerState* source);

/// How long one transfer of this size may take over a slow network.
[[nodiscard]] inline Duration transfer_timeout(std::uint64_t bytes) {
  return from_seconds(1 + static_cast<double>(bytes) / 50e6);
}

/// Spreads very large values among workers in a tree. Each replica serves only a few readers at a time, and the other
/// readers wait in a queue for the new replicas. So the replicas multiply, and no worker's link carries every transfer.
class Broadcasts {
 public:
  static constexpr std::size_t max_readers_per_replica = 2;

  Broadcasts(const CoreSettings& settings, const Time& now, const PeerTable& peers, Outbox& outbox, WorkerSet& workers,
             const TaskGraph& graph)
      : settings_{settings}, now_{now}, peers_{peers}, outbox_{outbox}, workers_{workers}, graph_{graph} {}

  /// Whether workers must take turns to read the task's value.
  [[nodiscard]] bool applies_to(const Task& task) const {
    return task.state == TaskState::stored && task.extra->size >= size_multiple * settings_.large_value_bytes;
  }
  /// Gives the reader a turn at a replica. If no replica is free, the result has no source, and the reader asks again.
  [[nodiscard]] Result assign_source(const Task& task, const WorkerState& reader);
  /// Sends the reader a source now, or as soon as a replica is free.
  void enqueue(const Task& task, WorkerState& reader);
  /// Ends the reader's turn, if it has one.
  void on_fetch_ended(const Task& task, PeerId reader);
  /// Call this when the value is on no worker any more. The queued readers are told what has become of the value.
  void on_replicas_dropped(TaskId id);
  /// Ends the turns that have timed out, and those of workers that have gone.
  void expire_turns();

 private:
  /// A value is broadcast from this many times CoreSettings::large_value_bytes.
  static constexpr std::uint64_t size_multiple = 16;

  struct Turn {
    PeerId reader;
    PeerId source;
    Time expires;  ///< The reader's task may leave before it fetches anything, and no report would say so.
  };
  struct Broadcast {
    std::vector<Turn> turns;
    std::deque<PeerId> queue;
  };

  [[nodiscard]] static const WorkerState* free_replica(const Task& task, const Broadcast& broadcast,
                                                       const WorkerState& reader);
  void serve_queue(const Task& task, Broadcast& broadcast);

  const CoreSettings& settings_;
  const Time& now_;
  const PeerTable& peers_;
  Outbox& outbox_;
  WorkerSet& workers_;
  const TaskGraph& graph_;

  std::map<TaskId, Broadcast> broadcasts_;
};

}  // namespace weft::detail::scheduler
