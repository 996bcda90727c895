#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/containers/list.hpp"
#include "common/protocol/messages.hpp"

namespace weft::detail {

struct Peer;
struct Task;
struct Gathering;

/// What the scheduler knows of one function. The counts include tasks that it never saw.
struct FunctionRecord {
  FunctionId id{};
  std::string name = "unknown";
  std::uint64_t pending = 0;  ///< Unfinished tasks that it knows of.
  std::uint64_t finished = 0;
  std::uint64_t failed = 0;
  std::uint64_t roots_pending = 0;  ///< Those without a parent, which tell how much of a run is left.
  std::uint64_t roots_ended = 0;
  std::uint64_t usual_size = 0;  ///< Of its recent large results.
  bool unsavable = false;        ///< People have been told that its results hold futures.
};

/// A task's place among nested tasks. Only those with a parent or children have one.
struct Family : Link<> {
  Task* task = nullptr;
  Task* parent = nullptr;  ///< While that is unfinished.
  List<Family> children{};
  TaskPath path{};
  bool kept = false;            ///< Its parent needs it, for that one's next try.
  bool child_finished = false;  ///< During this try.
  std::uint32_t kept_results = 0;
};

struct Task : Link<> {
  enum class State : std::uint8_t {
    waiting,   ///< For inputs, or at a gate.
    ready,     ///< In a pool, for a worker.
    assigned,  ///< Queued or running on `worker`, until that says otherwise.
    released,  ///< Neither wanted nor there. Kept for its recipe.
    stored,    ///< Its value is on workers.
    done,      ///< Its value is here or, if it is `archived`, in the checkpoint.
    failed,
  };
  using Dependents = absl::InlinedVector<TaskId, 2>;
  /// What it asks of the tasks that it links to.
  enum class Grip : std::uint8_t { none, recipe, values };

  /// What holds a waiting task back, other than its inputs.
  enum class Gate : std::uint8_t {
    none,
    call,  ///< The checkpoint may have its result, or an equal call is making it.
    gang,  ///< It starts with the other members.
    join,  ///< It is a join that has its outcome, and is completed by its next review.
  };

  /// What a plain task with a small value does without.
  struct Extra {
    FailurePtr failure;
    std::uint64_t size = 0;
    TaskIds contained;        ///< The futures in its value.
    std::vector<Task*> pins;  ///< Those, and the ones in its earlier values, which a reader may still be decoding.
    std::vector<Peer*> copies;
    std::vector<PeerId> incoming;  ///< Workers that were told to make a copy.
    std::vector<PeerId> holders;   ///< Other than its submitter.
    std::uint32_t fruitless_lives = 0;
    std::uint32_t memory_deaths = 0;
    std::shared_ptr<Gathering> gang;  ///< Until the gang has succeeded or failed.
  };

  [[nodiscard]] std::int32_t priority() const { return policy ? policy->priority : 0; }
  [[nodiscard]] const ResourceSet& needs() const { return policy_of(policy).needs; }
  [[nodiscard]] bool plain() const { return !policy || policy->needs.plain(); }
  [[nodiscard]] bool scattered() const { return function->id == FunctionId::scatter; }
  [[nodiscard]] bool is_join() const { return detail::is_join(function->id); }
  /// It ends with the first of its inputs, even if that one fails.
  [[nodiscard]] bool is_race() const { return function->id == FunctionId::first_of; }
  [[nodiscard]] bool pending() const { return state <= State::assigned; }
  [[nodiscard]] bool in_gang() const { return policy && policy->needs.gang != 0; }
  [[nodiscard]] Gathering* gang() const { return extra ? extra->gang.get() : nullptr; }
  [[nodiscard]] bool has_value() const { return state == State::stored || state == State::done; }
  [[nodiscard]] std::span<Task* const> inputs() const { return {links.data(), input_count}; }
  [[nodiscard]] bool has_inputs() const { return std::ranges::all_of(inputs(), &Task::has_value); }
  [[nodiscard]] std::string label() const { return scattered() ? "scattered data" : "task " + function->name; }
  Extra& more() { return *(extra ? extra : extra = std::make_unique<Extra>()); }
  Family& kin() { return *(family ? family : family = std::make_unique<Family>(Family{{}, this})); }

  TaskId id{};
  FunctionRecord* function = nullptr;
  TaskPolicyPtr policy;
  Value bytes;                          ///< Its arguments or, once `done`, its value.
  absl::InlinedVector<Task*, 2> links;  ///< Its inputs, then the futures in its arguments.
  Dependents dependents;                ///< Each counts it in `missing`, until it is done.
  Peer* worker = nullptr;  ///< It may outlast `assigned`: a cancelled task occupies its worker until it stops.
  Time assigned_at{};

  std::uint32_t needed_by = 0;  ///< Holders, pending tasks, values that contain it, and a parent that keeps it.
  std::uint32_t recipes_using = 0;
  std::uint32_t input_count = 0;
  std::uint32_t missing = 0;
  std::uint32_t failures = 0;
  std::uint32_t losses = 0;
  std::uint64_t sent_in_batch = 0;
  std::uint64_t charged = 0;  ///< To the recipe budget.

  State state = State::released;
  Grip grip = Grip::none;
  Gate gate = Gate::none;
  std::uint8_t level = level::fresh_root;
  bool held_by_submitter : 1 = false;
  bool root : 1 = false;  ///< No task submitted it.
  bool started : 1 = false;
  bool reserving : 1 = false;  ///< It has GPUs, memory or resources of its worker.
  bool withdrawn : 1 = false;
  bool counted : 1 = false;   ///< By its worker, before it was reported.
  bool moved : 1 = false;     ///< It was taken from a worker, so its inputs do not draw it back.
  bool troubled : 1 = false;  ///< It was on a worker that died, so it or a descendant may be blamed.
  bool urged : 1 = false;
  bool cut_off : 1 = false;  ///< Its recipe was dropped for the budget.
  bool under_review : 1 = false;
  bool fired : 1 = false;       ///< It needs itself until it ends.
  bool spared : 1 = false;      ///< A fired task needs it, so it outlives its client.
  bool durable : 1 = false;     ///< And there is a checkpoint.
  bool runs_call : 1 = false;   ///< It was not in the checkpoint, and equal calls wait for it.
  bool saving : 1 = false;      ///< It needs itself until its large value has reached the store.
  bool archived : 1 = false;    ///< The checkpoint has its large value, of `extra->size` bytes.
  bool unloadable : 1 = false;  ///< What the checkpoint has for it is damaged.
  bool unread : 1 = false;      ///< Its large value waits for its first reader.
  bool was_read : 1 = false;
  bool reading : 1 = false;   ///< It is ready or assigned, and has all of its inputs, a large one among them.
  bool promoted : 1 = false;  ///< A large value waits for it.

  std::unique_ptr<Extra> extra;
  std::unique_ptr<Family> family;
};

}  // namespace weft::detail
