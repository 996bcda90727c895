#pragma once

#include <array>
#include <cstdint>

#include "scheduler/core/graph/memory_policy.hpp"
#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// The only writer of a task's state and pin mode. It keeps the counts, the pools and the memory policy in step with
/// them. It decides nothing: its callers choose the next state.
class TaskStates {
 public:
  TaskStates(TaskGraph& graph, ReadyPools& pools, MemoryPolicy& memory)
      : graph_{graph}, pools_{pools}, memory_{memory} {}

  /// Starts to count a task that TaskGraph has just made.
  void add(const Task& task) { ++counts_[number(task.state)]; }
  /// Stops counting a task that is about to be destroyed.
  void remove(const Task& task) { --counts_[number(task.state)]; }

  /// Also clears the task's blocker. For TaskState::ready, call `make_ready` instead.
  void set(Task& task, TaskState state);
  /// Puts the task into the pool for its needs.
  void make_ready(Task& task);
  /// Gives the task this level unless its own is higher, and moves a ready task to its new place in its pool. `urgency`
  /// is only for level::critical, whose tasks start in that order.
  void raise_level(Task& task, std::uint8_t level, Time urgency = {});
  /// Changes the references that the task has to its dependencies. PinMode::none is final: it also discards the
  /// dependencies and the arguments.
  void set_pin_mode(Task& task, Task::PinMode mode);
  /// Makes a task that is in no pool and on no worker stand for this value from now on, like scattered data. It gives
  /// up its dependencies for `contents`, the tasks of the futures inside the value.
  void turn_into_data(Task& task, Value value, std::span<Task* const> contents);

  /// Gives a pending task other arguments, and no inputs. `contents` are the tasks of the futures inside the arguments.
  void replace_arguments(Task& task, Value arguments, std::span<Task* const> contents);

  /// Counts an actor as a finished task once its object has been built. It stays in a pending state, but the rest of
  /// its life is no work that anyone waits for.
  void count_as_finished(Task& actor);

  [[nodiscard]] std::uint64_t count(TaskState state) const { return counts_[number(state)]; }
  /// Without the actors that count as finished.
  [[nodiscard]] std::uint64_t pending_count() const { return pending_count_; }
  /// The actors that the scheduler keeps until their next call. They are in the state `waiting`.
  [[nodiscard]] std::uint64_t saved_actor_count() const { return saved_actor_count_; }

 private:
  void count_pending(const Task& task, bool is_pending);

  TaskGraph& graph_;
  ReadyPools& pools_;
  MemoryPolicy& memory_;

  std::array<std::uint64_t, task_state_count> counts_{};
  std::uint64_t pending_count_ = 0;
  std::uint64_t saved_actor_count_ = 0;
};

}  // namespace weft::detail::scheduler
