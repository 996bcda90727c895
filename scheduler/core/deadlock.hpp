#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/containers/id_table.hpp"
#include "scheduler/core/peer.hpp"

namespace weft::detail {

/// A running task's reported wait.
struct Blockage {
  TaskIds on;
  bool may_give_up = false;
  Time since{};
};

struct WaitGraph {
  const IdTable<Task>& tasks;
  const std::map<TaskId, Blockage>& blockages;
  const std::map<std::string, Peer*>& workers;
  /// Whether a worker that has these things is about to join.
  std::function<bool(const ResourceSet&)> help_is_coming;
  /// The equal call whose result a durable task waits for, if any.
  std::function<Task*(const Task&)> runner_for;
  Time older_than;  ///< Younger waits are taken to be about to end.
};

struct Deadlocks {
  struct Cycle {
    Task* victim;  ///< Failing it frees the rest.
    std::string story;
  };
  std::vector<Cycle> cycles;
  std::size_t steps = 0;
  TaskId next{};           ///< The first wait that was left out, if any.
  bool cut_short = false;  ///< A wait led further than was looked, so a cycle may have been missed.
};

/// Finds tasks that wait for each other, through futures, inputs, or what waiting tasks have reserved. It starts
/// from the waits of `first` and later tasks, for as many as `most_steps` allow.
[[nodiscard]] Deadlocks find_deadlocks(const WaitGraph& graph, TaskId first, std::size_t max_steps);

}  // namespace weft::detail
