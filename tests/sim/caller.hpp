#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/session/wait.hpp"
#include "common/protocol/primitive_request.hpp"
#include "tests/sim/process.hpp"
#include "tests/sim/routine.hpp"

namespace sim {

/// The arguments of a task of a program that uses shared state. What the task does follows from them.
struct Job {
  enum class Role : std::uint32_t {
    echo,
    ignore_stop_flag,
    construct,
    update,
    build_actor,
    use_actor,
    contend,
    produce,
    consume,
    open_gate,
    increment,
    lock_both,
    hold_and_wait,
    lock_once,
    relay,
  };

  [[nodiscard]] static const Function& function();
  /// Some jobs are padded, so that they can be spilled.
  [[nodiscard]] Value encoded() const;

  Role role{};
  std::uint32_t program = 0;  ///< An index of the oracle's `programs`.
  std::uint64_t seed = 0;
  std::uint64_t number = 0;  ///< Each role has its own use for it.
};

/// A counted reference, as a weft::Future is.
class Reference {
 public:
  Reference() = default;
  /// Takes over a reference.
  Reference(Process& process, FutureState& future) : process_{&process}, future_{&future} {}
  Reference(Reference&& other) noexcept : process_{other.process_}, future_{other.take()} {}
  Reference& operator=(Reference&& other) noexcept {
    std::swap(process_, other.process_);
    std::swap(future_, other.future_);
    return *this;
  }
  ~Reference() { reset(); }

  void reset() {
    if (future_ != nullptr) process_->release(*take());
  }
  [[nodiscard]] FutureState* take() { return std::exchange(future_, nullptr); }
  [[nodiscard]] FutureState* get() const { return future_; }
  FutureState& operator*() const { return *future_; }
  FutureState* operator->() const { return future_; }

 private:
  Process* process_ = nullptr;
  FutureState* future_ = nullptr;
};

using Futures = std::vector<FutureState*>;

/// A value with the futures inside it.
struct Datum {
  [[nodiscard]] std::uint64_t number() const { return number_in(value); }

  Value value{};
  std::vector<Reference> futures{};
};

/// Thrown where weft would throw one of its errors.
struct Raised {
  FailurePtr failure;
};

/// The patience of a wait without a time limit.
inline constexpr Duration endless = Duration::max();

/// One task, or one thread of a client, and the API that its code sees. It does what Session and the functions behind
/// the primitives do, and suspends its routine where those would block.
class Caller {
 public:
  explicit Caller(Process& process) : cluster{process.cluster_}, oracle{cluster.oracle}, process_{process} {}
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  virtual ~Caller() = default;

  [[nodiscard]] Program& program() const { return oracle.programs.at(program_index); }
  [[nodiscard]] PeerId peer() const { return process_.id; }
  /// The task, or none in a client.
  [[nodiscard]] virtual TaskId owner() { return TaskId::none; }
  /// Whose calls of actors keep their order.
  [[nodiscard]] virtual TaskId identity() { return make_task_id(peer(), 0); }
  [[nodiscard]] virtual bool is_durable() const { return false; }
  [[nodiscard]] Reference copy(FutureState& future);

  /// Lets time pass, in which a task keeps its slots.
  Routine<> compute(Duration time);
  void throw_if_stopped() const;

  [[nodiscard]] Reference submit(Job job, TaskPolicyPtr policy = {}, const Futures& futures = {},
                                 const Futures& inputs = {});
  /// Also tells the oracle that the program's tasks may now be stopped.
  void cancel(FutureState& future);
  /// Has the oracle check a failure before it is thrown.
  Routine<Datum> get(FutureState& future);
  /// Like `get`, but returns the failure, or null.
  Routine<FailurePtr> failure_of(FutureState& future);

  /// Returns nothing if the operation was not possible in time. `futures` are those inside the request's value.
  Routine<std::optional<Datum>> request(PrimitiveRequest request, Futures futures, Duration patience);
  void unlock(PrimitiveKind kind, const std::string& name);
  /// Lets other tasks have the slots, as a task does that has polled for long.
  virtual Routine<> yield() { co_return; }

  Cluster& cluster;
  Oracle& oracle;
  std::uint32_t program_index = 0;
  bool is_repeated = false;  ///< The task's job has been started before.

 protected:
  /// What a routine awaits once it has arranged to be resumed.
  struct Suspension : std::suspend_always {
    void await_suspend(std::coroutine_handle<> routine) const { *resumable = routine; }

    std::coroutine_handle<>* resumable;
  };

  [[nodiscard]] Suspension suspend() { return {{}, &resumable_}; }
  /// Runs the routine until it is next suspended, and returns whether it has ended.
  template <class T>
  bool resume(const Routine<T>& routine) {
    (resumable_ ? resumable_ : routine.handle()).resume();
    return routine.handle().done();
  }
  /// Ends the holds that a task still has.
  void release_holds(TaskId task);
  [[nodiscard]] FutureTable& futures() const { return process_.futures_; }

  /// Each replaces any earlier arrangement to resume.
  virtual void resume_after(Duration delay) = 0;
  virtual void stay_suspended() = 0;

  // A task overrides these to go through its worker's core.
  virtual Routine<> park(client::Wait& wait, Time deadline) { return block(wait, deadline); }
  virtual Routine<> run_inline(FutureState&) { co_return; }
  /// Returns nothing if the value has to be fetched again.
  virtual Routine<std::optional<Value>> load(FutureState& future);
  [[nodiscard]] virtual FutureState& start(Call&& call) { return futures().submit(std::move(call)); }
  virtual void stop(FutureState& future) { futures().cancel(future); }
  [[nodiscard]] virtual FailurePtr stop_reason() const { return nullptr; }

 private:
  class Exchange;

  Routine<> block(client::Wait& wait, Time deadline);
  Routine<> await(FutureState& future, bool needs_value, Time deadline);
  void end_hold(const std::string& name, FutureState& hold);

  Process& process_;
  std::coroutine_handle<> resumable_;
};

}  // namespace sim
