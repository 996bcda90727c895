#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <weft/client.hpp>

#include "client/session/future_state.hpp"
#include "client/session/wait.hpp"
#include "common/protocol/scheduler_link.hpp"

namespace weft::wire {
class Control;
}

/// The two interfaces through which a Session calls the worker that owns it. A client's session has neither.
namespace weft::detail::client {

using SessionLock = std::unique_lock<Session>;

/// What the calls of the public API do differently inside a worker. They run on the calling thread, which may or may
/// not be a task thread. A method with a lock parameter is called under the lock, and may release it meanwhile.
class TaskHooks {
 public:
  /// Submits a child of the calling task. Returns null, and does nothing, if the caller is not a task.
  [[nodiscard]] virtual FutureState* submit_child(const Function* function, Writer& arguments,
                                                  const SubmitOptions* submit_options) = 0;
  /// Scatters a part of a child's arguments on this worker. Returns null, and does nothing, if the caller is not a
  /// task.
  [[nodiscard]] virtual FutureState* share_part(const Bytes& part, std::uint64_t hash) = 0;
  /// The id of the calling task, which is reported if need be, or none. Call it under the lock.
  [[nodiscard]] virtual TaskId calling_task_id() = 0;
  /// Throws if the caller is a task that has been stopped. Call it under the lock.
  virtual void throw_if_stopped() = 0;
  /// Stops or resumes the countdown of the calling task's timeout, if the caller is a task. Call it under the lock.
  virtual void set_timeout_paused(bool paused) = 0;
  /// Runs the future's local task on the calling thread, if that is allowed.
  virtual void run_inline(SessionLock& lock, FutureState& future) = 0;
  /// Blocks the calling task, without its slots, until the wait is satisfied or the deadline has passed. Returns
  /// false, and does nothing, if the caller is not a task.
  [[nodiscard]] virtual bool park(SessionLock& lock, Wait& wait, Time deadline) = 0;
  /// The value of a future that has one, read from disk if need be. Nothing if the value turns out to be lost.
  [[nodiscard]] virtual std::optional<Value> load_value(SessionLock& lock, FutureState& future) = 0;
  virtual void cancel(SessionLock& lock, FutureState& future) = 0;
  /// The program has asked whether the future is done, and it is not.
  virtual void on_poll(FutureState& future) = 0;
  /// The program has asked a primitive for its state. A task that has long been doing so lets others run first.
  virtual void yield_if_polling(SessionLock& lock) = 0;
  /// Gives up the calling task's slots. Returns true if the task had them, in which case `rejoin` must follow.
  virtual bool secede() = 0;
  virtual void rejoin() = 0;

 protected:
  ~TaskHooks() = default;
};

/// What a worker does with the events of its connection to the scheduler. All but `complete_report` are called on
/// the network thread, and all but that and `tick` without the lock.
class LinkHooks {
 public:
  virtual void on_welcome() = 0;
  virtual void on_orders(Orders& orders) = 0;
  virtual void on_control(const wire::Control& control) = 0;
  virtual void on_loss(const SchedulerLink::Loss& loss) = 0;
  virtual void fill_heartbeat(wire::Heartbeat& heartbeat) = 0;
  /// Returns the time of the next tick, or `never`.
  [[nodiscard]] virtual Time tick(SessionLock& lock) = 0;
  /// Adds the last rows to the report that is about to be sent.
  virtual void complete_report() = 0;

  // For the trace.
  virtual void on_trace_order(const std::string& /*bytes*/) {}
  virtual void on_fetching(const std::vector<FetchOrder>&) {}
  virtual void on_fetched(const std::vector<Result>&) {}
  virtual void on_fetch_failed(const TaskIds&) {}

 protected:
  ~LinkHooks() = default;
};

}  // namespace weft::detail::client
