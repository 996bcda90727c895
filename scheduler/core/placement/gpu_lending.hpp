#pragma once

#include <set>

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/placement/worker_deadlines.hpp"
#include "scheduler/core/transitions/disconnect_cleanup.hpp"

namespace weft::detail::scheduler {

/// Lets the tasks that hold a GPU lend it while they all wait. The borrower is one of their descendants, or a task that
/// they wait for, directly or not. Other tasks stay off the GPU, since the lenders keep their buffers on it.
class GpuLending {
 public:
  GpuLending(const Time& now, WorkerSet& workers, ReadyPools& pools, const TaskGraph& graph, const WaitTable& waits,
             const CallTable& calls, Assignments& assignments, DisconnectCleanup& cleanup, WorkerDeadlines& deadlines)
      : now_{now},
        workers_{workers},
        pools_{pools},
        graph_{graph},
        waits_{waits},
        calls_{calls},
        assignments_{assignments},
        cleanup_{cleanup},
        deadlines_{deadlines} {}

  void on_holder_waits(const WorkerState& worker) { lenders_.insert(worker.id); }
  /// Looks for borrowers, for a bounded number of GPUs. Call this after the tasks that found a free GPU have been
  /// placed.
  void find_borrowers();
  /// Sends a ready task to borrow the worker's GPU, unless it lacks something else there.
  void lend(WorkerState& worker, Task& task);

  [[nodiscard]] bool has_waiting_holder(const WorkerState& worker) const;
  /// Whether the worker's GPU is to be had by a gang that one of its holders has submitted, directly or not.
  [[nodiscard]] bool lends_to_gang(const WorkerState& worker, const Task& leader) const;

 private:
  [[nodiscard]] bool can_lend(const WorkerState& worker) const;
  [[nodiscard]] bool can_borrow(const WorkerState& worker, const Task& task) const;
  [[nodiscard]] Task* find_borrower(const WorkerState& worker);
  [[nodiscard]] Task& oldest_alike(const WorkerState& worker, Task& task);
  void lend_for_seceded();
  void add_successors(const Task& task, std::vector<Task*>& to_visit) const;

  const Time& now_;
  WorkerSet& workers_;
  ReadyPools& pools_;
  const TaskGraph& graph_;
  const WaitTable& waits_;
  const CallTable& calls_;
  Assignments& assignments_;
  DisconnectCleanup& cleanup_;
  WorkerDeadlines& deadlines_;
  std::set<PeerId> lenders_;  ///< The workers on which a task that holds the GPU may be waiting.
  PeerId last_visited_{};
};

}  // namespace weft::detail::scheduler
