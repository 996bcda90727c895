#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/detail/bytes.hpp>

#include "common/base/ids.hpp"
#include "common/protocol/failure.hpp"
#include "common/protocol/task_policy.hpp"

/// What the cores say to each other. A batch's lists are applied in the order in which they are declared, whatever
/// order their rows were added in; that order is safe because whatever pins a task comes before what lets go of one.
/// A row about a task that the receiver has finished with, or never heard of, is normal and is ignored.
namespace weft::detail {

/// A peer has sent something that no correct peer sends. Its connection is closed.
class ProtocolError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Values up to this size ride on the completion message and live in the scheduler. Larger ones stay on workers.
inline constexpr std::size_t small_value_limit = 1024;

/// The scheduler and each worker remember the blame of this many tasks.
inline constexpr std::size_t max_crash_records = 20'000;

/// The order among ready tasks of one priority: higher levels first.
namespace level {
inline constexpr std::uint8_t fresh_root = 0;
inline constexpr std::uint8_t later_root = 1;  ///< It waited for inputs, or came back from a worker.
inline constexpr std::uint8_t reader = 2;      ///< A root with large inputs, which may be freed once it has run.
inline constexpr std::uint8_t nested = 3;      ///< A child, or a root that something running needs. Deeper is higher.
inline constexpr std::uint8_t deepest = 63;
}  // namespace level

struct TaskSpec {
  enum class Place : std::uint8_t {
    anywhere,
    here,      ///< Submitted by a worker, which has it queued or running.
    finished,  ///< The same, but it is done and counted. Its result is in the same report.
    pinned,    ///< Assigned to the only worker that can take it, so not worth recalling.
  };

  TaskId id{};
  FunctionId function{};
  Value arguments{};
  TaskIds inputs{};   ///< It starts once these have values.
  TaskIds futures{};  ///< These only lie in its arguments.
  TaskPolicyPtr policy{};
  TaskId parent{};
  TaskPath path{};  ///< None for a root.
  std::uint32_t failures = 0;
  std::uint32_t losses = 0;
  std::uint8_t level = level::fresh_root;
  Place place = Place::anywhere;
};

using AddressPtr = std::shared_ptr<const std::string>;

struct Result {
  enum class Kind : std::uint8_t {
    value,
    stored,  ///< At `holder`. Without an address, only the scheduler can deliver it.
    failed,
    absent,  ///< The answer of a worker that was asked for a value which it does not have.
  };

  TaskId id{};
  Kind kind = Kind::value;
  PeerId holder{};  ///< In an upload, the peer that it is for.
  std::uint64_t size = 0;
  Value value{};
  TaskIds futures{};  ///< Those inside the value.
  FailurePtr failure{};
  AddressPtr address{};
};

/// Asks for the value of a task from the data port at `address`.
struct FetchOrder {
  TaskId id;
  AddressPtr address;
};

struct StopRequest {
  TaskId id;
  FailurePtr failure;
};

struct FunctionName {
  FunctionId id;
  std::string name;
};

/// The sender could not get a value from `holder`. With `hold`, it also starts to hold the task.
struct FetchFailure {
  TaskId id;
  PeerId holder;
  bool hold;
};

/// Send a value by way of the scheduler, to a peer or, for none, for the scheduler to keep.
struct Upload {
  TaskId id;
  PeerId to;
};

/// A running task cannot go on until one of `on` is done. An empty list ends the wait.
struct TaskWait {
  TaskId id;
  TaskIds on;
  bool may_give_up;  ///< Something else can end the wait, so it is not part of a cycle.
};

/// The members of a gang wait for each other. Each brings one value, and leaves with everybody's, by rank.
struct Collective {
  enum class Kind : std::uint8_t {
    start,  ///< They leave with their hosts.
    barrier,
    gather,
    end,  ///< Only once all have succeeded may any have a result.
  };

  TaskId id{};
  Kind kind = Kind::start;
  std::uint32_t rank = 0;
  std::vector<Value> values{};
};

/// Tasks that ended on a worker before they were reported.
struct FunctionCounts {
  FunctionId function{};
  std::uint64_t finished = 0;
  std::uint64_t failed = 0;
};

/// The marks count assignments since the worker joined, like a TCP window, so those in flight need no guessing.
struct WorkerLoad {
  std::uint64_t idle_window_end = 0;  ///< Assignments up to this one start at once.
  std::uint64_t window_end = 0;       ///< Up to this one they are welcome.
  std::uint32_t spare = 0;            ///< Ready tasks that it would give back.
  std::uint32_t spare_nested = 0;
  std::uint32_t running = 0;
  std::uint32_t seceded = 0;
  std::uint32_t unstarted = 0;
  bool takes_roots = true;
  bool full = false;  ///< It is at its memory limit, cannot spill, and holds ready tasks back.

  bool operator==(const WorkerLoad&) const = default;
};

/// From a client or worker to the scheduler.
struct Report {
  std::vector<FunctionName> functions;
  std::vector<TaskSpec> setups;   ///< A client's calls that every worker is to run.
  std::vector<TaskSpec> submits;  ///< The sender holds each.
  TaskIds holds;                  ///< Holders are told of results.
  TaskIds fired;                  ///< These are to run to their end, whoever holds them.
  TaskIds started;
  TaskIds forwarding;    ///< These have returned a future, and no longer use what they reserved.
  TaskIds unresponsive;  ///< These ignore their stop flags, so the worker is about to end.
  std::vector<StopRequest> cancels;
  std::vector<Collective> collectives;
  std::vector<StopRequest>
      member_failures;  ///< Members of gangs that have failed. Only the scheduler knows whether that is final.
  std::vector<Result> results;
  TaskIds retries;  ///< These failed, and have tries left.
  TaskIds returns;  ///< These left the worker without a result.
  TaskIds copies;   ///< The worker now stores these values too.
  std::vector<FetchFailure> misses;
  std::vector<Result> uploads;
  std::vector<TaskWait> waits;
  TaskIds releases;
  std::vector<FunctionCounts> task_counts;
  std::optional<WorkerLoad> load;
  bool recall_answered = false;

  [[nodiscard]] bool empty() const;
  /// Keeps the lists' memory.
  void clear();
};

/// What is held against the task with this path.
struct CrashRecord {
  TaskPath path{};
  std::uint32_t crashes = 0;     ///< Deaths that it caused.
  std::uint32_t suspicions = 0;  ///< Deaths at which it was running.
  bool alone = false;            ///< It must run with every slot, so that the next death has one suspect.
  FailurePtr failure{};          ///< Its text follows the task's name.
};

/// A child that an earlier try of `parent` submitted.
struct SurvivingChild {
  TaskId parent;
  TaskPath path;
  TaskId id;
};

/// From the scheduler to a client or worker.
struct Orders {
  TaskIds drops;  ///< Stop storing these values.
  std::vector<Collective> collectives;
  std::vector<CrashRecord> crash_records;
  std::vector<TaskSpec> assigns;
  std::vector<SurvivingChild> children;
  TaskIds keeps;  ///< Fetch and store these values.
  std::vector<Result> results;
  std::vector<StopRequest> stops;
  std::vector<StopRequest> interrupts;  ///< Stop these and return them: their gang will start again.
  TaskIds withdrawals;                  ///< Return these, unless they have started.
  std::vector<Upload> uploads;
  std::uint32_t recall = 0;  ///< Return up to this many ready tasks, for idle workers.
  bool recall_nested_only = false;
  bool drain = false;             ///< Take no more roots.
  bool all_workers_full = false;  ///< Every worker is full, so none will take over what this one holds back.
  bool recall_gpu_tasks = false;  ///< Another GPU is free, so those that wait for this one are wanted back.
  bool checkpointing =
      false;  ///< From now on, durable tasks are looked up, under keys made from every task's arguments.
  std::uint32_t small_limit = 0;  ///< Unless zero, it takes the place of `small_value_limit` from now on.
  std::vector<std::string> warnings;

  [[nodiscard]] bool empty() const;
  void clear();
};

/// How a worker process ended, as its supervisor saw it.
struct WorkerExit {
  enum class Cause : std::uint8_t {
    outside,  ///< No task's doing: it was dropped, drained or replaced on purpose.
    killed,   ///< By a signal from elsewhere, which is probably no task's doing.
    crashed,
    memory,
  };
  struct Suspect {
    TaskPath path;
    TaskPath position;  ///< Like its path, but by its order among its siblings instead of by its arguments.
  };

  Cause cause = Cause::outside;
  std::string how{};  ///< "was killed by SIGSEGV".
  std::string backtrace{};
  std::vector<Suspect> suspects{};
};

}  // namespace weft::detail
