#pragma once

#include <absl/container/inlined_vector.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/detail/bytes.hpp>

#include "common/base/ids.hpp"
#include "common/net/protocol_error.hpp"
#include "common/preview/hints.hpp"
#include "common/protocol/failure.hpp"
#include "common/protocol/task_policy.hpp"

/// The messages between the scheduler's core and those of clients and workers. They travel in batches. The receiver
/// applies a batch's lists in the order in which they are declared, whatever order their rows were added in. That order
/// is safe because every list that takes a reference to a task comes before those that drop one. A row about a task
/// that the receiver has finished with, or has never heard of, is normal and is ignored.
namespace weft::detail {

/// Values up to this size travel in the completion message and are kept by the scheduler. Larger ones stay on workers.
inline constexpr std::size_t small_value_limit = 1024;

/// A worker pushes only results that are smaller than this, and have neither blocks nor futures.
inline constexpr std::size_t push_limit = Value::block_threshold;

/// The scheduler and each worker keep the crash records of this many tasks.
inline constexpr std::size_t max_crash_records = 20'000;

/// The order among ready tasks of one priority: higher levels run first. A root task is one that a client submitted,
/// and a nested task one that another task submitted.
namespace level {
inline constexpr std::uint8_t fresh_root = 0;
/// A root task that waited for inputs, or that a worker returned.
inline constexpr std::uint8_t later_root = 1;
/// A root task at the head of a path that is long enough to delay the end of the run.
inline constexpr std::uint8_t critical = 2;
/// A root task with large inputs, which may be freed once it has run.
inline constexpr std::uint8_t reader = 3;
/// A nested task, or a root that a running task needs. Deeper is higher.
inline constexpr std::uint8_t nested = 4;
inline constexpr std::uint8_t deepest = 63;
}  // namespace level

/// The inputs of one task. Most tasks have so few that the list needs no allocation.
using InputIds = absl::InlinedVector<TaskId, 4>;

/// Everything that is needed to run a task.
struct TaskSpec {
  enum class Place : std::uint8_t {
    anywhere,
    here,       ///< The worker that submitted the task has it queued or running.
    finished,   ///< The submitting worker has finished and counted the task. Its result is in the same report.
    pinned,     ///< The task is assigned to the only worker that can take it, so it is not worth recalling.
    borrowing,  ///< The task is to run on the GPU of tasks that wait for it.
    planned,    ///< The task was assigned ahead of inputs that other workers will push.
  };

  TaskId id{};
  FunctionId function{};
  Value arguments{};
  InputIds inputs{};  ///< The task starts once these tasks have values.
  TaskIds futures{};  ///< Futures inside the arguments. The task holds them but does not wait for them.
  TaskPolicyPtr policy{};
  TaskId parent{};  ///< In orders, set only for a plain task that is sent to its parent's worker.
  TaskPath path{};  ///< None for a root task.
  /// Earlier tries that threw or timed out.
  std::uint32_t failures = 0;
  /// Earlier tries that were lost with their worker.
  std::uint32_t losses = 0;
  std::uint8_t level = level::fresh_root;
  Place place = Place::anywhere;
  PreviewHints hints{};
};

using AddressPtr = std::shared_ptr<const std::string>;

/// How a task ended, or where its value can be fetched.
struct Result {
  enum class Kind : std::uint8_t {
    value,
    stored,  ///< The worker `peer` has the value. Without an address, only the scheduler can deliver it.
    failed,
    absent,  ///< The answer of a worker that was asked for a value which it does not have.
  };

  TaskId id{};
  Kind kind = Kind::value;
  PeerId peer{};  ///< The worker that stores the value or, in an upload, the peer that asked for it.
  std::uint64_t size = 0;
  Value value{};
  TaskIds futures{};  ///< The futures inside the value.
  FailurePtr failure{};
  AddressPtr address{};
};

/// Asks for the value of a task from the data port at `address`.
struct FetchOrder {
  TaskId id;
  AddressPtr address;
};

/// Has a worker send the result of its task to the data port at `address`, as soon as the task has succeeded.
struct PushOrder {
  TaskId id;
  AddressPtr address;
};

/// Ends a task with this failure.
struct StopRequest {
  TaskId id;
  FailurePtr failure;
};

struct FunctionName {
  FunctionId id;
  std::string name;
  std::string schema{};  ///< Of the function's arguments, as `encode_schema` gives it.
};

/// The sender could not fetch a value from the worker `source`. With `hold`, the sender also takes a reference to the
/// task.
struct FetchFailure {
  TaskId id;
  PeerId source;
  bool hold;
};

/// Asks a worker to send a value to the scheduler. The scheduler passes it on to the peer `to`, or keeps it if that is
/// none.
struct Upload {
  TaskId id;
  PeerId to;
};

/// A running task cannot go on until one of `on` is done. An empty list ends the wait.
struct TaskWait {
  TaskId id;
  TaskIds on;
  bool may_give_up;  ///< A timeout or another event can end the wait, so it is no deadlock.
};

/// A collective operation of a gang. Each member contributes one value and waits for the others. It then receives all
/// the values, ordered by rank.
struct Collective {
  enum class Kind : std::uint8_t {
    start,  ///< The members receive each other's host names.
    barrier,
    gather,
    /// No member's result is published until all members have succeeded. A member contributes its result, or nothing.
    end,
  };

  TaskId id{};
  Kind kind = Kind::start;
  std::uint32_t rank = 0;
  std::vector<Value> values{};
};

/// What a worker tells of one function. The counts are of nested tasks that ended without being reported one by one.
struct FunctionCounts {
  FunctionId function{};
  std::uint64_t finished = 0;
  std::uint64_t failed = 0;
  Duration mean_duration{};  ///< Zero unless it has changed notably since it was last reported.
  std::uint64_t cancelled = 0;
  /// The compute time of the function's tasks, reported or not, that have ended since the last row.
  Duration compute_time{};
};

/// How busy a worker is, and how many more tasks it accepts. The windows count assignments since the worker joined,
/// as TCP's window counts bytes, so the scheduler can allow for assignments that are still in flight.
struct WorkerLoad {
  std::uint64_t idle_window_end = 0;  ///< Assignments up to this one start at once.
  std::uint64_t window_end = 0;       ///< The worker accepts assignments up to this one.
  std::uint64_t plan_window_end = 0;  ///< The same for planned tasks. Zero keeps the worker out of all plans.
  std::uint32_t stealable = 0;        ///< Ready tasks that the worker would give up to an idle one.
  std::uint32_t stealable_nested = 0;
  std::uint32_t running = 0;
  std::uint32_t seceded = 0;
  std::uint32_t unstarted = 0;
  bool takes_roots = true;
  bool full = false;       ///< The worker is at its memory limit, cannot spill, and holds ready tasks back.
  bool saturated = false;  ///< So many of the worker's threads wait that it asks for no task that is not needed.

  bool operator==(const WorkerLoad&) const = default;
};

/// From a client or worker to the scheduler.
struct Report {
  std::vector<FunctionName> functions;
  std::vector<TaskSpec> setups;   ///< Calls of `Client::setup`, which every worker is to run.
  std::vector<TaskSpec> submits;  ///< New tasks. The sender holds a reference to each.
  TaskIds holds;                  ///< The sender takes a reference to these tasks, and is notified of their results.
  TaskIds detached;               ///< Tasks given to `fire_and_forget`, which run even if nobody holds them.
  TaskIds started;
  TaskIds built_actors;  ///< Actors whose object exists now, so that they take calls.
  TaskIds forwarding;    ///< Tasks that have returned a future, and no longer use what they reserved.
  TaskIds unresponsive;  ///< Tasks that ignore a request to stop, so the worker is about to exit.
  std::vector<StopRequest> cancels;
  std::vector<Collective> collectives;
  /// Members of gangs that have failed. Only the scheduler knows whether that is final.
  std::vector<StopRequest> member_failures;
  std::vector<Result> results;
  /// Actors whose object has been encoded and destroyed. Each is also among the `returns`, after its unstarted calls.
  std::vector<Result> saved_actors;
  TaskIds retries;       ///< Tasks that failed and have tries left.
  TaskIds returns;       ///< Tasks that the worker gives back without a result.
  TaskIds new_replicas;  ///< Values of which the worker now stores a replica.
  std::vector<FetchFailure> misses;
  std::vector<Result> uploads;
  std::vector<TaskWait> waits;
  TaskIds needs;  ///< Tasks that are to start even on a saturated worker, because a waiting task lacks them next.
  /// The sender drops its reference to these tasks.
  TaskIds releases;
  std::vector<FunctionCounts> task_counts;
  std::optional<WorkerLoad> load;
  bool recall_answered = false;

  [[nodiscard]] bool empty() const;
  /// Keeps the lists' memory.
  void clear();
};

/// The worker deaths in which the task with this path was involved.
struct CrashRecord {
  TaskPath path{};
  std::uint32_t crashes = 0;     ///< Deaths that the task is known to have caused.
  std::uint32_t suspicions = 0;  ///< Deaths during which the task was running.
  bool alone = false;            ///< The task must run alone on its worker, so that another death has one suspect.
  FailurePtr failure{};          ///< The error for the task. Its text is to follow the task's name.
};

/// A child that an earlier try of `parent` submitted.
struct SurvivingChild {
  TaskId parent;
  TaskPath path;
  TaskId id;
};

/// Whether a peer must wait before it submits more large arguments.
enum class Backpressure : std::uint8_t { unchanged, on, off };

/// From the scheduler to a client or worker.
struct Orders {
  TaskIds drops;  ///< Values that the worker is to delete.
  std::vector<Collective> collectives;
  std::vector<CrashRecord> crash_records;
  std::vector<TaskSpec> assigns;
  std::vector<PushOrder> pushes;
  std::vector<SurvivingChild> children;
  TaskIds replicate;  ///< Values that the worker is to fetch and store as replicas.
  std::vector<Result> results;
  std::vector<StopRequest> stops;
  std::vector<StopRequest> interrupts;  ///< Gang members to stop and return, since their gang will start again.
  TaskIds withdrawals;                  ///< Tasks to return unless they have started.
  TaskIds actors_to_save;               ///< Actors that are to leave the worker once their present call has ended.
  TaskIds actors_to_destroy;            ///< Actors without a handle. One that has not started is returned instead.
  TaskIds needs;                        ///< As in Report.
  std::vector<Upload> uploads;
  std::uint32_t recall = 0;  ///< Work stealing: return up to this many ready tasks, for idle workers.
  bool recall_nested_only = false;
  bool drain = false;             ///< The worker is to accept no more root tasks.
  bool all_workers_full = false;  ///< No other worker has memory for the tasks that this one holds back.
  bool recall_gpu_tasks = false;  ///< Another GPU is free, so return the tasks that wait for this worker's.
  /// From now on, durable tasks are looked up, under keys made from every task's arguments.
  bool checkpointing = false;
  std::uint32_t small_limit = 0;  ///< Unless zero, this replaces `small_value_limit` from now on.
  bool handed_over = false;       ///< The values of a worker that must be replaced are safe, so it can exit.
  Backpressure backpressure = Backpressure::unchanged;
  std::vector<std::string> warnings;

  [[nodiscard]] bool empty() const;
  void clear();
};

/// How a worker process ended, as its supervisor saw it.
struct WorkerExit {
  enum class Cause : std::uint8_t {
    infrastructure,  ///< No task caused it: the worker was dropped, drained, replaced or cut off.
    killed,          ///< A signal from another process, which a task has probably not caused.
    crashed,
    memory,
    /// The scheduler dropped the worker for an invalid message. It finds the suspects itself, and no supervisor reports
    /// this.
    protocol_error,
  };
  /// A task that was running when the worker died.
  struct Suspect {
    TaskPath path;
    /// Like `path`, but made from the task's order among its siblings and not its arguments.
    TaskPath position;
  };

  Cause cause = Cause::infrastructure;
  std::string how{};  ///< Such as "was killed by SIGSEGV".
  std::string backtrace{};
  std::vector<Suspect> suspects{};
};

}  // namespace weft::detail
