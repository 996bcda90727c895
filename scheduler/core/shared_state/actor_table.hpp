#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <set>

#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// An actor is one task, which stays assigned to its worker for as long as its object exists. This record has the rest.
/// A call passes through `held`, `mailbox` and `sent`. The first two may still list calls that have ended.
struct Actor {
  struct SentCall {
    TaskId id;
    std::uint64_t bytes;  ///< Of its arguments.
  };

  /// Whether calls can be sent to it.
  [[nodiscard]] bool is_serving() const { return is_built && !is_leaving; }
  /// Whether it could be anywhere, or only in the scheduler until its next call.
  [[nodiscard]] bool is_dispensable() const {
    return task->policy->actor_role != ActorRole::fixed && !task->needs().reserves();
  }

  Task* task = nullptr;
  bool is_built = false;       ///< The object exists on the task's worker.
  bool has_existed = false;    ///< The object has been built, here or on an earlier worker.
  bool is_leaving = false;     ///< The worker has been told to save or to destroy the object.
  bool is_due = false;         ///< ActorDispatcher has to look at it.
  std::size_t call_count = 0;  ///< The calls that have not ended.

  /// By caller: the calls from the first on that lacks an input.
  std::map<TaskId, std::list<TaskId>> held{};
  std::set<TaskId> due_callers{};  ///< Those whose first held call may have become ready, or have ended.
  std::list<TaskId> mailbox{};     ///< The calls that are to be sent next, in order.
  std::list<SentCall> sent{};      ///< The calls on the worker whose code has not returned, in order.
  std::uint64_t sent_bytes = 0;
  std::list<TaskId> returned{};   ///< The calls that the worker has given back, in order.
  std::set<TaskId> forwarding{};  ///< The calls that have returned a future, and end when that does.
};

/// Keeps the actors and the order of their calls. It holds a reference to each call until that ends, so a call runs
/// even if its future is dropped. It changes no task's state.
class ActorTable {
 public:
  explicit ActorTable(TaskGraph& graph) : graph_{graph} {}

  void add(Task& actor) { actors_[actor.id].task = &actor; }
  /// Call this before the task is destroyed.
  void remove(const Task& actor) { actors_.erase(actor.id); }
  [[nodiscard]] Actor& at(const Task& actor) { return actors_.at(actor.id); }
  [[nodiscard]] const Actor& at(const Task& actor) const { return actors_.at(actor.id); }
  [[nodiscard]] const std::map<TaskId, Actor>& all() const { return actors_; }
  /// The task of a pending call's actor.
  [[nodiscard]] static Task& actor_of(const Task& call) { return *call.dependencies.back(); }

  /// The worker has built the object.
  void on_built(Actor& actor);
  /// The object no longer exists, because it has been saved or the actor ends.
  void on_unbuilt(Actor& actor);

  /// Adds a call that has just been submitted. `caller` is the task, actor or peer whose calls keep their order.
  void add_call(Task& call, TaskId caller);
  /// The call has all its inputs.
  void on_call_ready(const Task& call);
  /// The code of a call has returned a future, so the call no longer keeps the actor busy.
  void on_call_forwarding(const Task& call);
  void on_call_returned(const Task& call);
  /// Call this before a pending call finishes or fails.
  void on_call_ending(Task& call);

  /// The call that is to be sent next. Null if there is none, or it lacks an input.
  [[nodiscard]] Task* first_ready_call(Actor& actor);
  /// Takes the next call that may be sent, or returns null. The caller must send it.
  [[nodiscard]] Task* take_next_call(Actor& actor);
  /// Takes any call that is not on a worker, or returns null. The caller must fail it.
  [[nodiscard]] Task* take_any_call(Actor& actor);
  /// The call that must end, or the actor that must be built, before this call can start. Null if there is none.
  [[nodiscard]] Task* predecessor(const Task& call) const;
  /// Whether the call is the one that its actor is running, or is about to.
  [[nodiscard]] bool is_current(const Task& call) const;

  void mark_due(Actor& actor);
  /// Returns null if no actor is due.
  [[nodiscard]] Actor* take_due();
  [[nodiscard]] bool has_due() const { return !due_.empty(); }

  /// Whether an actor has no handle left, but still has calls to run or an object to destroy.
  [[nodiscard]] bool has_ending() const;
  /// Whether a call that this peer has made has yet to end.
  [[nodiscard]] bool has_calls_from(PeerId peer) const { return call_counts_.contains(peer); }

 private:
  void release_held(Actor& actor);
  void note_if_held(Actor& actor, const Task& call);
  void forget_sent(Actor& actor, const Task& call);
  /// Drops the calls at the front that have ended, and returns the first that has not, or null.
  [[nodiscard]] Task* first_pending(std::list<TaskId>& calls) const;

  TaskGraph& graph_;
  std::map<TaskId, Actor> actors_;
  absl::flat_hash_map<TaskId, TaskId> callers_;           // Of the held calls that have not ended.
  absl::flat_hash_map<PeerId, std::size_t> call_counts_;  // Of the calls that have not ended, by submitter.
  std::deque<TaskId> due_;
};

}  // namespace weft::detail::scheduler
