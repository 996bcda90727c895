#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "common/containers/ready_queue.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// The workers that are worth asking to take a pool's tasks: every worker with enough capacity, except those that have
/// refused and have not changed since. Workers are found as they are drawn, so a new pool costs no full search.
class CandidateWorkers {
 public:
  /// Forgets all refusals.
  void reset() { *this = {}; }
  /// Whether no worker has been drawn since the last reset.
  [[nodiscard]] bool is_new() const { return scanned_ == 0; }
  void add(const WorkerState& worker);
  void note_refusal(const Task& task);
  /// Whether a worker that has refused earlier tasks might take this task.
  [[nodiscard]] bool outranks_refused(const Task& task) const;
  /// Removes and returns up to `max_count` workers.
  [[nodiscard]] std::vector<WorkerState*> draw(std::size_t max_count, const ResourceSet& needs, WorkerSet& workers);

 private:
  [[nodiscard]] WorkerState* scan_next(const ResourceSet& needs, WorkerSet& workers);

  std::deque<PeerId> queue_;  ///< The workers that were added explicitly.
  absl::flat_hash_set<PeerId> queued_;
  std::optional<PeerId> scan_start_;
  /// How far the scan has come: an index into `needs.workers` or, if that is empty, a distance in ids from
  /// `scan_start_` that wraps around.
  std::uint64_t scanned_ = 0;
  std::optional<std::int32_t> lowest_refused_priority_;
  bool root_was_refused_ = false;
};

/// The ready tasks that have the same needs or, once there are many pools, needs of the same size class.
struct Pool {
  /// The state of a pool whose tasks no present worker could ever take.
  struct Unschedulable {
    Duration elapsed{};
    bool warned = false;
    std::string failure_reason{};  ///< Set while the tasks are being failed, which can take several passes.
  };

  /// What the first task needs. There must be one.
  [[nodiscard]] const ResourceSet& first_needs() const { return ready.top()->needs(); }

  const ResourceSet* needs = nullptr;  ///< No task of the pool needs less.
  ReadyQueue<Task> ready;
  /// The tasks of level::critical by priority, urgency and id, which gives their order in `ready`.
  absl::btree_map<std::tuple<std::int32_t, Time, TaskId>, Task*> critical;
  CandidateWorkers candidates;
  std::optional<Unschedulable> unschedulable;
  std::optional<Time> waiting_since;  ///< Since when no task of the pool has been placed. Backfill sets it.
  bool throttled = false;             ///< The first task would only add to the results that wait to be read or saved.
  bool due = false;                   ///< The next pass will look at the pool.
};

/// Holds all ready tasks, and tracks which pools a change concerns, so that a pass looks at no other pools.
/// Every pass looks at the pool of plain tasks, so that pool is never marked as due.
class ReadyPools {
 public:
  ReadyPools() { plain_.needs = &all_.begin()->first; }

  [[nodiscard]] Pool& plain() { return plain_; }
  [[nodiscard]] const Pool& plain() const { return plain_; }
  [[nodiscard]] std::map<ResourceSet, Pool>& all() { return all_; }
  [[nodiscard]] const std::map<ResourceSet, Pool>& all() const { return all_; }
  [[nodiscard]] const std::vector<Pool*>& needing_gpu() const { return needing_gpu_; }

  [[nodiscard]] bool has_critical() const { return critical_count_ != 0; }

  /// The pool that a ready task is in.
  [[nodiscard]] Pool& pool_of(const Task& task);
  void push(Task& task);
  void erase(Task& task);
  /// Moves a ready task from the pool of its size class to that of its exact needs.
  void move_to_exact_pool(Task& task);

  void mark_due(Pool& pool);
  /// Has the next pass ask every worker again.
  void reopen(Pool& pool);
  void reopen_all();
  /// Makes the worker a candidate again for each pool whose needs it can satisfy.
  void on_worker_changed(const WorkerState& worker);
  /// Has the next pass look at every pool, since any pool may have lost its last capable worker.
  void on_worker_lost() { worker_was_lost_ = true; }
  void drop_empty();
  /// Returns the pools that are due and have tasks, in the order of their first tasks. The pointers stay valid until
  /// the next call.
  [[nodiscard]] std::vector<Pool*> take_due();

 private:
  void enqueue(Pool& pool, Task& task);
  void push_to(const ResourceSet& key, Task& task);
  void remove(Pool& pool);

  std::map<ResourceSet, Pool> all_;
  Pool& plain_ = all_[ResourceSet{}];
  std::vector<Pool*> unrestricted_;                        ///< The pools whose needs name no workers.
  std::multimap<std::string_view, Pool*> by_worker_name_;  ///< The pools whose needs name workers.
  std::vector<Pool*> needing_gpu_;
  std::vector<Pool*> due_;
  std::size_t critical_count_ = 0;
  bool worker_was_lost_ = false;
};

}  // namespace weft::detail::scheduler
