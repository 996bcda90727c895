#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "scheduler/core/cache/task_keys.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Groups the durable tasks that have the same key, so that the key is looked up once and, after a miss, only one of
/// the tasks runs. That task is the call's runner, and the others wait for its result.
class CallTable {
 public:
  /// The durable tasks with one key that have no result yet.
  struct Call {
    Task* runner = nullptr;  ///< Null while a lookup is in progress, or until the next runner is chosen.
    absl::InlinedVector<TaskId, 1> waiters;  ///< The next runner is last. Some of these tasks may have stopped waiting.
  };

  CallTable(const CoreSettings& settings, CheckpointRequests& checkpoint_requests, TaskGraph& graph, TaskKeys& keys)
      : settings_{settings}, checkpoint_requests_{checkpoint_requests}, graph_{graph}, keys_{keys} {}

  /// Gives a new task its key and its cache role.
  void on_submitted(Task& task) {
    submitted_count_ += task.policy && task.policy->durable;
    if (settings_.checkpointing) admit(task);
  }
  /// Makes a durable task wait for its call, and looks the key up if the call is new.
  void join(Task& task);
  /// Returns the runner that the task waits for, or null.
  [[nodiscard]] Task* runner_for(const Task& task) const;

  /// Call this when a lookup has missed, so that the waiters become runners in the order of their arrival.
  void on_miss(Key key);
  /// Makes the next waiter the runner and returns it. Without a waiter, the call ends and the result is null.
  [[nodiscard]] Task* choose_runner(Key key);
  /// Whether a running task waits for any of the call's waiters.
  [[nodiscard]] bool has_awaited_waiter(Key key) const;
  /// Whether any of the call's waiters has failed to load this key's result before.
  [[nodiscard]] bool is_damaged(Key key) const;
  /// Ends the call and returns it, for the caller to give each waiter the result.
  [[nodiscard]] Call take(Key key);
  /// Removes and returns the next task that still waits for the call, or null.
  [[nodiscard]] Task* pop_waiter(Call& call) const;

  /// Keeps the runner's large value alive until `end_saving`.
  void begin_saving(Task& runner);
  /// Call this once the store has been handed the runner's value. The waiters are looked up again, and will now hit.
  void end_saving(Task& runner);
  /// If the task is a runner, makes it step down without a result to share. The next runner is chosen in the next pass,
  /// when the event that stopped this runner has had all its effects.
  void abandon_if_runner(Task& task) {
    if (task.is_runner()) abandon(task);
  }
  [[nodiscard]] bool has_abandoned() const { return !abandoned_.empty(); }
  [[nodiscard]] std::vector<Key> take_abandoned() { return std::exchange(abandoned_, {}); }

  void count_reuse() { ++reused_count_; }
  [[nodiscard]] std::uint64_t submitted_count() const { return submitted_count_; }
  [[nodiscard]] std::uint64_t reused_count() const { return reused_count_; }
  /// Checks that the task's role and blocker agree with the table.
  void check(const Task& task) const;

 private:
  void admit(Task& task);
  void abandon(Task& runner);

  const CoreSettings& settings_;
  CheckpointRequests& checkpoint_requests_;
  TaskGraph& graph_;
  TaskKeys& keys_;

  absl::flat_hash_map<Key, Call> calls_;
  std::vector<Key> abandoned_;  ///< The calls that need a new runner.
  std::uint64_t submitted_count_ = 0;
  std::uint64_t reused_count_ = 0;
};

}  // namespace weft::detail::scheduler
