#pragma once

#include <absl/container/node_hash_map.h>

#include <cstdint>

#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/local_actor.hpp"

namespace weft::detail::worker {

/// Keeps a worker's actors, and decides whose turn it is. A turn takes no slot, so it never waits for other tasks.
/// TaskLifecycle carries the turns out.
class ActorHost {
 public:
  explicit ActorHost(const Context& context) : context_{context} {}

  /// Records the task of a new actor.
  void add(LocalTask& task);
  /// Makes the task a call of this actor, and gives it the actor's options. Its `actor` stays null if that is not here.
  void add_call(LocalTask& call, TaskId actor);
  /// Has a new actor's task, or a call, wait for its turn.
  void enqueue(LocalTask& task);
  /// Has the actor take its last step after the present turn. Destroying overrides saving.
  void end(LocalActor& actor, LocalActor::Ending ending);

  /// Begins the next turn that is due, and returns its task. Null if there is none, or too many have begun at once.
  [[nodiscard]] LocalTask* begin_turn() { return due_.empty() ? nullptr : begin_due_turn(); }
  [[nodiscard]] bool has_due_turn() const { return !due_.empty() && active_count_ < turn_limit_; }
  /// The actor's first step has succeeded.
  void on_built(LocalActor& actor);
  /// The code of a call has returned, or the task leaves the worker. An actor's own task must be the last to leave.
  void remove(LocalTask& task);

  /// Allows more turns at once if none has ended since the last tick, since they may all be waiting.
  void tick();

  /// Whether an actor that is still wanted would be lost with the process.
  [[nodiscard]] bool has_live_object() const;
  /// Visits the threads on which a turn computes.
  template <class Visit>
  void for_each_computing(Visit visit) const {
    for (const LocalActor& actor : active_) {
      const LocalTask& task = *actor.turn;
      if (task.stage == LocalTask::Stage::running && task.thread->state == TaskThread::State::running && !task.seceded)
        visit(*task.thread);
    }
  }

  void check_invariants() const;

 private:
  // A batch of calls for thousands of actors would otherwise start a thread for each.
  static constexpr std::size_t usual_turn_limit = 16;

  [[nodiscard]] LocalTask* begin_due_turn();
  void end_turn(LocalActor& actor);
  void note_if_due(LocalActor& actor);

  const Context& context_;
  absl::node_hash_map<TaskId, LocalActor> actors_;
  List<LocalActor> due_;
  List<LocalActor> active_;
  std::size_t active_count_ = 0;
  std::size_t turn_limit_ = usual_turn_limit;
  bool has_turn_ended_ = false;  // Since the last tick.
};

}  // namespace weft::detail::worker
