#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "common/containers/list.hpp"
#include "common/protocol/messages.hpp"

namespace weft::detail::scheduler {

struct Gang;
struct Task;
struct WorkerState;

/// What the scheduler knows of one function. The ended tasks include those that workers report only as counts.
struct FunctionRecord {
  FunctionId id{};
  std::string name = "unknown";
  std::string schema{};       ///< Of the arguments, as `encode_schema` gives it.
  std::uint64_t pending = 0;  ///< Unfinished tasks that the scheduler knows of.
  std::uint64_t finished = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;  ///< Tasks that were cancelled, or dropped before they had a result.
  /// For how long the function's tasks have computed. A `Duration` would overflow within days on a large cluster.
  double seconds = 0;
  double ended_seconds = 0;         ///< The part of `seconds` that belongs to tries which have finished or failed.
  std::uint64_t roots_pending = 0;  ///< Unfinished root tasks, which show how much of a run is left.
  std::uint64_t roots_ended = 0;
  std::uint64_t roots_cancelled = 0;    ///< A part of `roots_ended`.
  std::uint64_t roots_reused = 0;       ///< The part of `roots_ended` that took the result of an equal call.
  std::uint64_t mean_stored_bytes = 0;  ///< A moving average of the sizes of the results that stay on workers.
  Duration mean_duration{};  ///< A moving average of how long tasks have held what they reserved. Zero if none has.
  Duration mean_run_time{};  ///< How long recent tasks have kept a thread, as a worker last reported. Zero if none has.
};

/// A task's place among nested tasks. Only a task with a parent or with children has this record.
struct Family : Link<> {
  Task* task = nullptr;
  Task* parent = nullptr;  ///< Null once the parent has ended.
  List<Family> children{};
  TaskPath path{};
  bool kept = false;            ///< The parent holds a reference to this task, for the parent's next try.
  bool child_finished = false;  ///< A child has finished during this task's current try.
  bool was_in_gang = false;     ///< The task was submitted in a gang. Its policy stops saying so once it has a backup.
  std::uint32_t kept_results = 0;  ///< How many children are kept only because their results are cheap to keep.
};

/// A task's stay on a worker. It can outlast TaskState::assigned: a cancelled task occupies its worker until it stops.
struct Assignment {
  WorkerState* worker = nullptr;  ///< Null while the task is on no worker.
  Time since{};
  bool started = false;
  bool reserving = false;   ///< The task has reserved GPUs, memory or resources of the worker.
  bool withdrawn = false;   ///< The worker has been asked to return the task.
  bool borrowing = false;   ///< The task was sent to run on the GPU of waiting tasks.
  bool backfilled = false;  ///< The task was let onto a worker that is reserved for another, because it seemed short.
  bool planned = false;     ///< The Planner has sent the task ahead of its inputs.
  bool has_early_result = false;  ///< EarlyResults has the task's result.
};

/// What went wrong in a task's earlier tries.
struct TryHistory {
  std::uint32_t failures = 0;  ///< Tries that failed. They count against the task's `retries`.
  std::uint32_t losses = 0;    ///< Tries that were lost with a worker.
  /// Workers that reached their deadline while the task made no progress.
  std::uint32_t lifetimes_without_progress = 0;
  std::uint32_t memory_deaths = 0;  ///< Workers that ran out of memory over the task's value or inputs.
  bool was_on_lost_worker = false;  ///< A crash record may name the task or one of its descendants.
  bool checkpoint_damaged = false;  ///< The task's result in the checkpoint could not be loaded.
};

/// The states of a Task. The order matters: pending states come first, and those from `stored` on have an outcome.
enum class TaskState : std::uint8_t {
  waiting,       ///< The task waits for its inputs, or for its `blocker`.
  ready,         ///< The task is in a pool and waits for a worker.
  assigned,      ///< The task is queued or running on a worker, until that worker reports otherwise.
  released,      ///< The task has no value. The record is kept as lineage, from which the value can be recomputed.
  stored,        ///< The value is on the workers in `extra->replicas`.
  done,          ///< The value is small and is in `payload`.
  evacuated,     ///< The value is in `payload`, because the last worker that had it drained.
  checkpointed,  ///< The value is only in the checkpoint.
  failed,        ///< The failure is in `extra->failure`.
};
inline constexpr std::size_t task_state_count = static_cast<std::size_t>(TaskState::failed) + 1;

/// The scheduler's record of a task. Millions can exist at once, so rarely used fields are in `extra` and `family`.
/// The list link belongs to a pool while the task is ready, to a worker while the task is on it, and to Lineage while
/// the task is stored.
struct Task : Link<> {
  /// What a task keeps alive of its dependencies: nothing, their records, or their values too.
  enum class PinMode : std::uint8_t { none, lineage, values };

  /// What a waiting task waits for, other than its inputs.
  enum class Blocker : std::uint8_t {
    none,
    call,        ///< A lookup in the checkpoint, or the equal call that is computing the result.
    gang,        ///< The other members of the task's gang.
    completion,  ///< The task is a join whose outcome is known. Its next review completes it.
    actor,       ///< For a call, its turn. For a saved actor, its next call.
    primitive,   ///< The task is a request that waits for its lock, semaphore, event, queue or variable.
  };

  /// A task's part in filling the checkpoint.
  enum class CacheRole : std::uint8_t {
    none,     ///< The task is not durable, or there is no checkpoint.
    durable,  ///< The task is looked up before it runs.
    runner,   ///< The lookup missed, so this task computes the result and equal calls wait for it.
    saving,   ///< The task is a runner that holds a reference to itself until the store has its large value.
  };

  /// Whether a large value still waits for its first reader.
  enum class ReadState : std::uint8_t { no_reader, unread, read };

  using Dependents = absl::InlinedVector<TaskId, 2>;
  using Replicas = absl::InlinedVector<WorkerState*, 2>;

  /// The fields that a plain task with a small value and a single holder never needs.
  struct Extra {
    FailurePtr failure;
    std::uint64_t size = 0;     ///< The bytes of a stored, evacuated or checkpointed value.
    TaskIds contained_futures;  ///< The futures inside the value.
    /// The tasks of the futures inside the value and inside earlier values, which a reader may still be decoding.
    std::vector<Task*> pinned_contents;
    Replicas replicas;
    std::vector<PeerId> requested_replicas;  ///< Workers that were told to fetch a replica and have not reported it.
    std::vector<PeerId> holders;             ///< The peers that hold the task's future, other than the submitter.
    std::shared_ptr<Gang> gang;              ///< Set until the gang has succeeded or failed.
    TryHistory history;
    ReadState read_state = ReadState::no_reader;
    bool in_checkpoint = false;    ///< The checkpoint has the large value. The state is `stored` or `checkpointed`.
    bool lineage_dropped = false;  ///< The lineage has been dropped for the budget, or is about to be.

    std::uint32_t wanted_replicas = 1;  ///< What `Client::replicate` has asked for.
    /// The result that a member sent when its gang ended. It is kept until the member's worker reports that result.
    std::unique_ptr<Value> gang_result;
    TaskPolicyPtr reader_policy;  ///< For a shared part: what its first reader needs of a worker.
    /// For a task of level::critical: the earlier this is, the sooner it starts. It is fixed while the task is ready.
    Time urgency{};
  };

  [[nodiscard]] std::int32_t priority() const { return policy ? policy->priority : 0; }
  [[nodiscard]] const ResourceSet& needs() const { return policy_of(policy).needs; }
  /// Whether any worker with a free slot can run the task.
  [[nodiscard]] bool plain() const { return !policy || policy->needs.plain(); }
  [[nodiscard]] bool scattered() const { return function->id == FunctionId::scatter; }
  /// Whether the scheduler can send the value to a worker again, from `payload`.
  [[nodiscard]] bool has_backup() const { return is_data && pin_mode != PinMode::none; }
  /// Whether the value would be lost for good with its last replica.
  [[nodiscard]] bool is_irreplaceable() const {
    return state == TaskState::stored && pin_mode == PinMode::none && !in_checkpoint();
  }
  [[nodiscard]] bool is_shared_part() const { return policy && policy->is_shared_part; }
  /// Null for a root task, and once the parent has ended.
  [[nodiscard]] const Task* parent() const { return family ? family->parent : nullptr; }
  /// Whether the task was submitted by a running task that has a GPU.
  [[nodiscard]] bool has_gpu_parent() const { return parent() != nullptr && parent()->needs().gpus != 0; }
  /// The user's estimate of the task's time, or else a measured one, or else zero. For a task that reserves something,
  /// the time for which it keeps that counts.
  [[nodiscard]] Duration estimate() const {
    if (needs().duration != Duration::zero()) return needs().duration;
    const bool is_timed_by_reservation = needs().reserves() && function->mean_duration != Duration::zero();
    return is_timed_by_reservation ? function->mean_duration : function->mean_run_time;
  }
  [[nodiscard]] Time urgency() const { return level == level::critical && extra ? extra->urgency : Time{}; }
  [[nodiscard]] bool is_join() const { return detail::is_join(function->id); }
  [[nodiscard]] bool is_request() const { return function->id == FunctionId::primitive; }
  [[nodiscard]] bool is_actor() const { return detail::is_actor(policy); }
  [[nodiscard]] bool is_actor_call() const { return detail::is_actor_call(policy); }
  /// Whether running the task again could give another value, or have an effect twice.
  [[nodiscard]] bool is_unrepeatable() const {
    return in_gang() || is_actor_call() || has_taken_items || may_hold_own_actor();
  }
  /// Whether the value may lead to an actor that the task has built, for which another try would give a new one.
  [[nodiscard]] bool may_hold_own_actor() const {
    return has_built_actor && extra && !extra->contained_futures.empty();
  }
  /// Whether the task is a join that ends with the first of its inputs to end, even if that input fails.
  [[nodiscard]] bool is_first_of() const { return function->id == FunctionId::first_of; }
  /// Whether the task was submitted as a member of a gang. This stays true after the gang has ended.
  [[nodiscard]] bool in_gang() const { return policy && policy->needs.gang != 0; }
  [[nodiscard]] Gang* gang() const { return extra ? extra->gang.get() : nullptr; }
  [[nodiscard]] WorkerState* worker() const { return assignment.worker; }

  [[nodiscard]] bool pending() const { return state <= TaskState::assigned; }
  [[nodiscard]] bool has_outcome() const { return state >= TaskState::stored; }
  [[nodiscard]] bool has_value() const { return has_outcome() && state != TaskState::failed; }
  [[nodiscard]] bool value_in_scheduler() const { return state == TaskState::done || state == TaskState::evacuated; }
  [[nodiscard]] bool in_checkpoint() const { return extra && extra->in_checkpoint; }
  [[nodiscard]] bool is_unread() const { return extra && extra->read_state == ReadState::unread; }
  [[nodiscard]] bool is_durable() const { return cache_role != CacheRole::none; }
  [[nodiscard]] bool is_runner() const { return cache_role >= CacheRole::runner; }
  [[nodiscard]] TaskIds contained_futures() const { return extra ? extra->contained_futures : TaskIds{}; }
  [[nodiscard]] TryHistory history() const { return extra ? extra->history : TryHistory{}; }

  [[nodiscard]] std::span<Task* const> inputs() const { return {dependencies.data(), input_count}; }
  /// The inputs without the shared parts of the arguments.
  [[nodiscard]] std::span<Task* const> own_inputs() const {
    return inputs().first(input_count - std::min<std::size_t>(input_count, policy_of(policy).shared_parts.size()));
  }
  [[nodiscard]] bool has_all_inputs() const { return std::ranges::all_of(inputs(), &Task::has_value); }
  [[nodiscard]] const char* kind() const { return is_actor() ? "actor " : "task "; }
  /// The task's name in messages.
  [[nodiscard]] std::string name() const {
    return is_shared_part() ? "a common argument of some tasks"
           : scattered()    ? "scattered data"
                            : kind() + function->name;
  }
  /// The call with a preview of its arguments, its label and its place in a map, as in `walk(17) [item 3 of a map]`.
  [[nodiscard]] std::string call_text() const;
  /// For errors: like `name`, but with the whole `call_text`.
  [[nodiscard]] std::string description() const { return scattered() ? name() : kind() + call_text(); }

  Extra& ensure_extra() { return *(extra ? extra : extra = std::make_unique<Extra>()); }
  Family& ensure_family() { return *(family ? family : family = std::make_unique<Family>(Family{{}, this})); }

  TaskId id{};
  FunctionRecord* function = nullptr;
  TaskPolicyPtr policy;
  Value payload;                               ///< The arguments or, once the value is in the scheduler, the value.
  absl::InlinedVector<Task*, 2> dependencies;  ///< The inputs, followed by the futures in the arguments.
  Dependents dependents;                       ///< The tasks that count this one in their `missing_inputs`.
  Assignment assignment;
  PreviewHints hints{};

  /// References to the value: from holders, pending dependents, values that contain the future, and a keeping parent.
  std::uint32_t ref_count = 0;
  std::uint32_t lineage_ref_count = 0;  ///< References from the lineage of other tasks.
  std::uint32_t input_count = 0;
  std::uint32_t missing_inputs = 0;
  std::uint64_t sent_in_batch = 0;  ///< The last batch of orders that carried the result ahead of a dependent.
  std::uint64_t lineage_bytes = 0;  ///< What Lineage has charged for this task.

  TaskState state = TaskState::released;  ///< Only TaskStates writes this field.
  PinMode pin_mode = PinMode::none;       ///< Only TaskStates writes this field.
  /// Set by the component that makes the task wait: CallTable, GangTable, SubmissionHandler or TaskTransitions. Any
  /// change of state clears it.
  Blocker blocker = Blocker::none;
  CacheRole cache_role = CacheRole::none;  ///< Only CallTable writes this field.
  /// The level only rises. It is the key of a ready task in its pool, so only TaskStates may change it then.
  std::uint8_t level = level::fresh_root;

  // These facts are independent of each other and of the state. Each can hold for any number of tasks, so a table
  // would cost a lookup on the hot path.
  bool is_root : 1 = false;             ///< No task submitted this one.
  bool already_counted : 1 = false;     ///< The task's end must not be added to its FunctionRecord.
  bool held_by_submitter : 1 = false;   ///< The submitter still holds the task's future.
  bool review_queued : 1 = false;       ///< The task is in TaskGraph's review queue.
  bool was_returned : 1 = false;        ///< A worker gave the task back, so placement ignores where its inputs are.
  bool awaited : 1 = false;             ///< PriorityInheritance has found that a running task waits for this one.
  bool detached : 1 = false;            ///< DetachedTasks holds a reference to the task until it ends.
  bool needed_by_detached : 1 = false;  ///< DisconnectCleanup lets the task outlive its client.
  bool reading : 1 = false;             ///< MemoryPolicy counts the task as about to read an unread value.
  bool promoted : 1 = false;            ///< MemoryPolicy has moved the task up, because an unread value waits for it.
  /// The task runs no code: its `payload` is its value. It is scattered data, or a result that has been backed up.
  bool is_data : 1 = false;
  bool in_payload_store : 1 = false;  ///< PayloadStore has an entry for the task.
  bool needed : 1 = false;            ///< NeededTasks has found that a waiting task lacks this one next.
  bool in_size_class : 1 = false;     ///< The ready task's pool is that of its size class. Only ReadyPools writes this.
  bool plan_queued : 1 = false;       ///< The Planner has the task in a wave.
  bool has_taken_items : 1 = false;   ///< TakenItems has an entry for the task.
  bool has_built_actor : 1 = false;   ///< The task or one of its descendants has submitted an actor.

  std::unique_ptr<Extra> extra;
  std::unique_ptr<Family> family;
};

/// Data goes to a worker as a task that takes no slot.
[[nodiscard]] inline TaskPolicyPtr policy_for_data(const Task& data, std::vector<std::string> workers) {
  return std::make_shared<const TaskPolicy>(
      TaskPolicy{.needs = {.cpus = 0, .workers = std::move(workers)}, .is_shared_part = data.is_shared_part()});
}

}  // namespace weft::detail::scheduler
