#pragma once

#include <cstdint>
#include <deque>
#include <map>

#include "scheduler/core/graph/detached_tasks.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"

namespace weft::detail::scheduler {

/// Releases the tasks that a departed peer had submitted or held, a bounded number in each pass. A client's tasks are
/// also cancelled, except for detached tasks and everything that those depend on, and actors, to which others may have
/// handles.
class DisconnectCleanup {
 public:
  DisconnectCleanup(PassBudget& budget, TaskGraph& graph, const DetachedTasks& detached, TaskTransitions& transitions)
      : budget_{budget}, graph_{graph}, detached_{detached}, transitions_{transitions} {}

  /// Takes over the peer's holds.
  void begin(Peer& peer);
  /// Visits the holds of departed peers that have yet to be dropped.
  template <class Visit>
  void for_each_holds(Visit visit) const {
    for (const Cleanup& cleanup : cleanups_) visit(cleanup.holds);
  }
  [[nodiscard]] bool has_work() const { return !cleanups_.empty(); }
  /// Spends the budget's steps on the oldest cleanup. There must be one.
  void continue_cleanup();
  /// Cancels the task now if a cleanup is going to cancel it, so that it is not started meanwhile. Returns whether so.
  [[nodiscard]] bool cancel_if_orphaned(Task& task) { return !cancelling_.empty() && cancel_if_client_gone(task); }

 private:
  struct Cleanup {
    /// Each phase is one sweep over the peer's tasks.
    enum class Phase : std::uint8_t { find_detached, release };

    PeerId peer;
    Phase phase;
    Holds holds;
    TaskId next{};      ///< Where the sweep continues.
    TaskIds to_keep{};  ///< Tasks that detached tasks need, and whose own dependencies have yet to be marked.
  };

  void begin_cancelling(PeerId client);
  void mark_needed_by_detached(TaskIds& to_keep);
  bool cancel_if_client_gone(Task& task);

  PassBudget& budget_;
  TaskGraph& graph_;
  const DetachedTasks& detached_;
  TaskTransitions& transitions_;

  std::deque<Cleanup> cleanups_;
  /// The clients whose cleanup is in Phase::release, each with the failure that its tasks get.
  std::map<PeerId, FailurePtr> cancelling_;
};

}  // namespace weft::detail::scheduler
