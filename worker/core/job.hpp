#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <map>
#include <optional>

#include "client/functions/registry.hpp"
#include "client/session/cell.hpp"
#include "client/session/wait.hpp"

namespace weft::detail {

class WorkerCore;
struct Strand;

/// What a worker knows of one function.
struct Routine {
  const Function* function = nullptr;  ///< Null for scattered data, and for a function that this program lacks.
  FunctionCounts tally{};
  /// How many of its tasks in a row seceded to block, and not to wait for children.
  std::uint32_t blocking_streak = 0;
  /// The memory that one of its tasks is expected to take, its result included. Zero lets it start without a thought.
  std::uint64_t appetite = 1;
  std::uint64_t yield = 0;    ///< The size of its recent results, unless they are light.
  bool known = false;         ///< One of its tasks has finished here.
  bool is_pipelined = false;  ///< Its tasks may share the GPU with each other.
};

/// Numbers a task's children among those with the same function and arguments.
class Siblings {
 public:
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t next_number(std::uint64_t key);

 private:
  std::uint64_t count_ = 0;
  std::array<std::uint64_t, 4> first_{};
  std::unique_ptr<absl::flat_hash_map<std::uint64_t, std::uint64_t>> later_;
};

struct Unreported;
struct Sibling;

/// A task that this worker is to run. It lasts until its outcome is reported, or nobody can ask for it.
struct Job final : Link<>, Link<Unreported>, Link<Sibling>, Observer {
  enum class Stage : std::uint8_t {
    blocked,  ///< On its inputs.
    ready,
    running,     ///< On a thread, whether it computes or waits.
    forwarding,  ///< It returned `target`, and ends when that does.
    finished,    ///< And not yet reported.
  };
  using Alarms = std::multimap<Time, Job*>;

  Job(Cell& own, Routine& kind) : cell{&own}, routine{&kind} {}

  /// A member of a gang goes first, since the others hold their slots until it starts.
  [[nodiscard]] std::int32_t priority() const { return !policy ? 0 : in_gang() ? INT32_MAX : policy->priority; }
  [[nodiscard]] bool in_gang() const { return policy && policy->needs.gang != 0; }
  [[nodiscard]] bool is_setup() const { return policy && policy->is_setup; }
  /// It was one of several that were running at a crash.
  [[nodiscard]] bool is_suspect() const { return extra_grace_ticks != 0; }
  [[nodiscard]] bool stopped() const { return stop.load(std::memory_order_relaxed); }
  [[nodiscard]] bool has_retries_left() const { return policy && failures < policy->retries; }
  /// Whether its code may go on without slots. A suspect's may not, even if it has seceded.
  [[nodiscard]] bool runs_without_slots() const { return cpus == 0 || (seceded && extra_grace_ticks == 0); }
  [[nodiscard]] std::uint64_t taken() const { return growth > 0 ? static_cast<std::uint64_t>(growth) : 0; }
  /// "task walk", or "setup load_table".
  [[nodiscard]] std::string label() const;
  void notice(Watcher& watcher) override;

  Cell* cell;
  Routine* routine;
  Value arguments;
  std::vector<Cell*> inputs;
  std::vector<Cell*> futures;
  TaskPolicyPtr policy;
  TaskPath path{};
  TaskPath position{};  ///< Stays the same on each try of its parent even if its arguments do not.

  Stage stage = Stage::blocked;
  std::uint8_t level = level::fresh_root;
  bool pinned = false;
  bool seceded = false;
  bool start_reported = false;
  bool wait_reported = false;
  bool arguments_shelved = false;  ///< They may be spilled until it starts.
  std::atomic<bool> stop{false};
  std::uint32_t cpus = 1;
  std::uint32_t failures = 0;
  std::uint32_t attempt = 0;
  std::uint32_t missing_inputs = 0;
  std::uint32_t extra_grace_ticks = 0;  ///< For which it keeps its slots after seceding.
  std::uint64_t born_tick = 0;
  Time since{};  ///< When ready: until when its inputs keep it here. When waiting: since when.

  std::uint64_t input_bytes = 0;
  std::uint64_t claim = 0;  ///< The memory that it is expected to take.
  std::int64_t growth = 0;  ///< What it seems to have taken so far.
  std::uint64_t peak = 0;

  List<Job>* list = nullptr;  ///< Which of the core's plain lists it is in.
  std::vector<Watcher> watchers;
  Cell* target = nullptr;
  Strand* strand = nullptr;
  Job* below = nullptr;  ///< The parent on whose stack it runs.

  Job* parent = nullptr;  ///< While that is unfinished, and here.
  List<Job, Sibling> children;
  Siblings siblings;
  std::unique_ptr<absl::flat_hash_map<TaskPath, TaskId>> kept_children;

  /// How much longer its own code may run, before it times out or, once stopped, is given up on. Zero: no limit.
  Duration allowance{};
  std::optional<Alarms::iterator> alarm;
  FailurePtr stop_reason;
  std::unique_ptr<Collective> roll_call;  ///< Of a member of a gang: the outcome of its first meeting.
};

/// A thread that runs tasks, as the core sees it. Its jobs form a stack, each waiting for the one above.
struct Strand : Link<>, Sleeper {
  enum class State : std::uint8_t {
    idle,
    running,
    parked,    ///< In `wait`.
    meeting,   ///< With the rest of its gang.
    resuming,  ///< In line for slots.
  };

  explicit Strand(WorkerCore& owner) : core{&owner} {}
  virtual ~Strand() = default;
  void rouse() final;

  WorkerCore* core;
  State state = State::idle;
  Job* top = nullptr;
  std::uint32_t slots = 0;
  /// It has seceded, but keeps its slots for a short grace: most tasks secede only to run their children.
  bool lending = false;
  std::uint64_t lent_tick = 0;
  Time began{};
  Wait* wait = nullptr;
  bool wait_has_deadline = false;
  std::vector<Value> minutes;  ///< What it has brought from its last meeting.
};

}  // namespace weft::detail
