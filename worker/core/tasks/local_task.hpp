#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/functions/registry.hpp"
#include "client/session/future_state.hpp"
#include "client/session/wait.hpp"
#include "common/preview/decoding.hpp"

namespace weft::detail::worker {

struct LocalActor;
struct LocalTask;
struct TaskThread;

/// What a worker has learnt about one task function.
struct FunctionStats {
  const Function* function = nullptr;  ///< Null for scattered data, and for a function that this program lacks.
  /// What has ended since the last report: the numbers of the unreported tasks, and the time of all.
  FunctionCounts counts{};
  /// How many of the function's tasks in a row have seceded in order to block, rather than to wait for children.
  std::uint32_t blocking_streak = 0;
  /// The bytes that one task is expected to use, its result included. Zero skips the memory admission check.
  std::uint64_t memory_estimate = 1;
  std::uint64_t result_estimate = 0;  ///< The spillable bytes of the function's recent results.
  bool has_finished = false;          ///< A task of the function has finished here, so the estimates are informed.
  bool is_pipelined = false;          ///< The function's tasks may share the GPU with each other.
  Duration mean_duration{};      ///< A moving average of how long a task keeps a thread. Zero until one has finished.
  Duration reported_duration{};  ///< The `mean_duration` that the scheduler was last told.
  std::uint32_t parked = 0;      ///< The parked threads that a task of the function has started.
  /// Those of them that wait for something other than a future among their top task's arguments.
  std::uint32_t parked_on_others = 0;
  Duration compute_time{};           ///< Of all the function's tasks so far. Only ComputeTimer writes this field.
  Duration surveyed_compute_time{};  ///< The `compute_time` that the last heartbeat had.
};

/// Numbers the children of one task among those that have the same function and arguments.
class ChildCounter {
 public:
  /// The number of children so far.
  [[nodiscard]] std::uint64_t count() const { return count_; }
  /// Counts a child whose call hashes to `key`, and returns how many earlier children had that key.
  [[nodiscard]] std::uint64_t next_number(std::uint64_t key);

 private:
  std::uint64_t count_ = 0;
  std::array<std::uint64_t, 4> first_keys_{};  // Most tasks have so few children that they need no map.
  std::unique_ptr<absl::flat_hash_map<std::uint64_t, std::uint64_t>> later_counts_;
};

/// A task's subscription to one future whose value it needs. The task joins `unblocked` when the last such future
/// settles, when one fails, or when the one settles that it has marked as needed. It must not be moved while it
/// watches.
class InputWatcher final : public client::Observer {
 public:
  InputWatcher(LocalTask& task, FutureState& input, List<LocalTask>& unblocked, bool needs_value)
      : watcher{{}, &input, this, needs_value}, task_{&task}, unblocked_{&unblocked} {}
  void on_settled(client::Watcher&) override;

  client::Watcher watcher;
  bool is_needed = false;

 private:
  LocalTask* task_;
  List<LocalTask>* unblocked_;
};

struct SurvivingChildren {
  absl::flat_hash_map<TaskPath, TaskId> by_path;
  TaskIds ids;                        ///< In the order of their submission.
  std::vector<FutureState*> futures;  ///< References to them, once ThreadLimiter has had to look at them.
};

// Tags for the lists that a LocalTask can be in, besides the ready queue or its `list`.
struct Unreported;
struct Sibling;

/// A task that this worker is to run. It lasts until its outcome is reported, or until nobody can ask for that.
struct LocalTask final : Link<>, Link<Unreported>, Link<Sibling>, client::Producer {
  enum class Stage : std::uint8_t {
    blocked,     ///< The task waits for its inputs, a setup, its turn or the GPU, or is held back to save threads.
    ready,       ///< The task is in the ready queue.
    running,     ///< The task is on a thread, whether it computes or waits.
    forwarding,  ///< The task's code has returned the future `target`, and the task ends when that does.
    serving,     ///< The task is an actor between its first step and its last. It has no thread.
    finished,    ///< The task has its outcome, but has not been reported.
  };
  using Deadlines = std::multimap<Time, LocalTask*>;

  LocalTask(FutureState& own_future, FunctionStats& own_stats) : future{&own_future}, stats{&own_stats} {}

  /// A member of a gang goes first, since the other members hold their slots until it starts.
  [[nodiscard]] std::int32_t priority() const { return !policy ? 0 : in_gang() ? INT32_MAX : policy->priority; }
  [[nodiscard]] bool in_gang() const { return policy && policy->needs.gang != 0; }
  [[nodiscard]] bool is_setup() const { return policy && policy->is_setup; }
  [[nodiscard]] bool is_actor() const { return detail::is_actor(policy); }
  [[nodiscard]] bool needs_gpu() const { return policy && policy->needs.gpus > 0; }
  [[nodiscard]] bool shares_gpu() const { return policy && policy->needs.shares_gpu(); }
  /// The user's estimate of the task's time, or else a measured one, or else zero.
  [[nodiscard]] Duration estimate() const {
    return policy && policy->needs.duration != Duration::zero() ? policy->needs.duration : stats->mean_duration;
  }
  /// Whether the task was one of several that were running when a worker crashed, and so must run alone.
  [[nodiscard]] bool is_crash_suspect() const { return extra_grace_ticks != 0; }
  [[nodiscard]] bool stopped() const { return stop_flag.load(std::memory_order_relaxed); }
  [[nodiscard]] bool has_retries_left() const { return policy && failures < policy->retries; }
  /// Whether the task's code may continue without slots. A crash suspect's may not, even if it has seceded.
  [[nodiscard]] bool runs_without_slots() const { return cpus == 0 || (seceded && !is_crash_suspect()); }
  /// The memory that the task seems to be using.
  [[nodiscard]] std::uint64_t used_bytes() const {
    return growth_bytes > 0 ? static_cast<std::uint64_t>(growth_bytes) : 0;
  }
  /// For messages: "task walk", "actor Counter" or "setup load_table".
  [[nodiscard]] std::string name() const;
  /// The call with a preview of its arguments, its label and its place in a map, as in `walk(17) [item 3 of a map]`.
  /// The caller needs the lock, unless it is the task's thread.
  [[nodiscard]] std::string call_text(Decoding decoding = Decoding::none) const;
  /// For errors: like `name`, but with the whole `call_text`.
  [[nodiscard]] std::string description(Decoding decoding = Decoding::none) const;
  /// Takes the task out of its current `list`, and appends it to `next` unless that is null.
  void move_to(List<LocalTask>* next) {
    if (list != nullptr) list->erase(*this);
    list = next;
    if (next != nullptr) next->push_back(*this);
  }

  // The call. The task owns a reference to each of `inputs` and `futures`, but none to its own `future`.
  FutureState* future;
  FunctionStats* stats;
  Value arguments;
  std::vector<FutureState*> inputs;
  std::vector<FutureState*> futures;
  TaskPolicyPtr policy;
  PreviewHints hints{};
  TaskPath path{};
  /// Like `path`, but made from the task's order among its siblings instead of from its arguments, which may differ on
  /// each try of the parent.
  TaskPath position{};

  Stage stage = Stage::blocked;
  std::uint8_t level = level::fresh_root;
  bool pinned = false;        ///< No other worker can run the task, so it is never returned for balance.
  bool borrows_gpu = false;   ///< The task may have the GPU while all tasks that hold it wait.
  bool planned = false;       ///< The task was assigned ahead of inputs that other workers push.
  bool has_pushes = false;    ///< ResultPusher has orders for the task.
  bool needed = false;        ///< A waiting task lacks this one next, so it may start on a saturated worker.
  bool input_failed = false;  ///< One of the futures in `watchers` has failed.
  bool seceded = false;
  bool start_reported = false;
  bool wait_reported = false;
  bool arguments_spillable = false;  ///< The arguments were put in the SpillBuffer, and may be on disk.
  std::atomic<bool> stop_flag{false};
  std::uint32_t cpus = 1;      ///< The slots that the task takes.
  std::uint32_t failures = 0;  ///< Earlier tries that count against `retries`.
  std::uint32_t attempt = 0;   ///< All earlier tries, as `this_task::attempt` gives them.
  std::uint32_t missing_inputs = 0;
  std::uint32_t next_needed = 0;        ///< No earlier entry of `watchers` is worth marking as needed.
  std::uint32_t extra_grace_ticks = 0;  ///< How much longer than usual a crash suspect keeps its slots after seceding.
  std::uint64_t created_tick = 0;
  /// Before the start: the time at which the task has waited as long as its inputs would take to move to another
  /// worker. While the task is parked or forwarding: the time at which that began.
  Time since{};
  // Only ComputeTimer writes these two.
  Time started_at{};  ///< Zero until the clock is first read while the task is on a thread.
  Duration compute_time{};

  std::uint64_t input_bytes = 0;
  std::uint64_t reserved_bytes = 0;  ///< The memory that the task is expected to use.
  std::int64_t growth_bytes = 0;     ///< The task's share of the process's growth since the task started.
  std::uint64_t peak_bytes = 0;      ///< The highest `used_bytes` so far.

  List<LocalTask>* list = nullptr;  ///< The list of blocked or waiting tasks that the task is in, if any.
  std::vector<InputWatcher> watchers;
  FutureState* target = nullptr;  ///< A reference to the future that a forwarding task has returned.
  LocalActor* actor = nullptr;    ///< Set for an actor's own task, and for a call until its code has returned.
  TaskThread* thread = nullptr;
  LocalTask* below = nullptr;  ///< The parent on whose stack the task runs, if it runs inline.

  LocalTask* parent = nullptr;  ///< Null unless the parent is on this worker and unfinished.
  List<LocalTask, Sibling> children;
  ChildCounter child_counter;
  /// The children of an earlier try that the scheduler still has. Submitting one of them again reuses it.
  std::unique_ptr<SurvivingChildren> surviving_children;

  /// How much longer the task's own code may run before it times out or, once stopped, counts as unresponsive.
  /// Zero means no limit.
  Duration time_left{};
  std::optional<Deadlines::iterator> deadline;  ///< Set while `time_left` is counting down.
  FailurePtr stop_reason;
  std::unique_ptr<Collective> gang_start;  ///< For a member of a gang that has started: its rank, and all hosts.
};

/// The task on this worker that computes the future, or null. Every producer in a worker is a LocalTask.
[[nodiscard]] inline LocalTask* task_of(const FutureState& future) { return static_cast<LocalTask*>(future.producer); }

/// What a task's code has produced. It owns a reference to each of `futures`.
struct Outcome {
  Value value{};
  std::vector<FutureState*> futures{};  ///< The futures inside the value.
  FailurePtr failure{};
  bool forwards = false;    ///< The code has returned a future, whose value is to become the task's.
  bool input_lost = false;  ///< The code has not run, because a spilled input or argument could not be read.
};

/// The tag for the list of threads that have been without slots since their bottom task started.
struct HasWaited;

/// A thread that runs tasks, as the core sees it. The Host owns it, and SlotScheduler changes it.
/// Its tasks form a stack, in which each waits for the child above it.
struct TaskThread : Link<>, Link<HasWaited> {
  enum class State : std::uint8_t {
    idle,
    running,
    parked,         ///< The top task is blocked in `wait`.
    in_collective,  ///< The top task waits for the other members of its gang.
    resuming,       ///< The top task is queued for slots with which to continue.
  };

  /// ComputeTimer's record of the thread.
  struct Timing {
    LocalTask* task = nullptr;  ///< The task that has been computing. Null if none has, or if the thread is sampled.
    Time since{};               ///< The time before this has been charged.
    bool is_sampled = false;
  };

  std::size_t index = 0;  ///< Chosen by the Host, to find its own record of the thread.
  State state = State::idle;
  LocalTask* top = nullptr;
  LocalTask* bottom = nullptr;  ///< The task that has started the thread. No other task on it can have the GPU.
  std::uint32_t slots = 0;
  bool backfilled = false;  ///< The bottom task was started ahead of one that lacked slots, because it seemed short.
  /// The top task is not computing, but keeps its slots for a short grace period, since most tasks secede only to run
  /// their children.
  bool in_grace = false;
  std::uint64_t grace_start_tick = 0;
  Time started_at{};  ///< When the task at the bottom of the stack started.
  Time resumed_at{};  ///< When the thread last started a task, or resumed after a wait.
  Timing timing;
  client::Wait* wait = nullptr;
  /// While the thread is parked: a future whose task may start on top of it, if that is a child of the top task.
  const FutureState* runnable = nullptr;
  bool wait_has_deadline = false;
  bool is_counted_as_parked = false;
  bool waits_for_argument = false;  ///< The wait is for a future among the top task's arguments.
  std::vector<Value> gathered;      ///< The values that the latest collective has delivered, by rank.
};

}  // namespace weft::detail::worker
