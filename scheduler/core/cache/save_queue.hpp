#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <vector>

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/cache/task_keys.hpp"
#include "scheduler/core/data/replica_manager.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Gets the results of durable tasks to the checkpoint store. A large result is uploaded from a worker and passes
/// through the scheduler's memory, so only a bounded amount is in flight at a time.
class SaveQueue {
 public:
  SaveQueue(CheckpointRequests& checkpoint_requests, Outbox& outbox, const WorkerSet& workers, const TaskGraph& graph,
            ReplicaManager& replicas, const TaskKeys& keys, CallTable& calls);

  /// Saves the result of a runner that has just finished: a small result at once, and a large result in its turn.
  /// A result that contains futures is not saved.
  void save(Task& runner);
  /// Starts as many uploads as the limits allow.
  void start_uploads();
  /// Hands an uploaded value to the store. `value` is null if the upload failed, and then the save is queued again.
  void on_uploaded(TaskId id, Value* value);
  /// Call this when the store has answered a large save.
  void on_saved(Key key, bool kept);

  /// Whether durable tasks should wait for the store. One result for each slot may be queued without that, because
  /// otherwise the workers would idle whenever many tasks end together.
  [[nodiscard]] bool is_lagging() const { return store_is_behind_ || queue_.size() > workers_.total_slots(); }
  /// Records whether the store has too many bytes that it has yet to write.
  void set_store_behind(bool is_behind) { store_is_behind_ = is_behind; }
  [[nodiscard]] bool empty() const { return queue_.empty() && in_flight_.empty(); }
  /// The large results that have not been handed to the store yet.
  [[nodiscard]] std::size_t unsaved_count() const;
  [[nodiscard]] std::uint64_t saved_count() const { return saved_count_; }

 private:
  struct Save {
    TaskId id;
    Key key;
    std::uint64_t size;
    bool with_store;  ///< The upload has ended, and the store's answer is due.
  };

  CheckpointRequests& checkpoint_requests_;
  Outbox& outbox_;
  const WorkerSet& workers_;
  const TaskGraph& graph_;
  ReplicaManager& replicas_;
  const TaskKeys& keys_;
  CallTable& calls_;

  std::deque<TaskId> queue_;
  std::vector<Save> in_flight_;
  std::set<FunctionId> warned_of_futures_;
  std::uint64_t saved_count_ = 0;
  bool store_is_behind_ = false;
};

}  // namespace weft::detail::scheduler
