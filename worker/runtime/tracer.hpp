#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/session/session.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// A worker's part in `--trace`: it records spans, and sends them to the scheduler. It is off until the scheduler's
/// first order for it.
///
/// Spans go ahead of each report, so the scheduler has a task's span before anyone has its result. The start of a task
/// is sent before its code runs, as often as the order allows, so that the trace shows a task that crashes.
class Tracer {
 public:
  explicit Tracer(Session& session);
  ~Tracer();

  /// Ask under the session's lock, or on the network thread.
  [[nodiscard]] bool is_on() const { return state_ != nullptr; }

  // On the network thread, without the lock. The last three do nothing while the tracer is off.

  /// Takes a serialized TraceOrder. Throws ProtocolError.
  void on_order(const std::string& bytes);
  void on_fetching(const std::vector<FetchOrder>& orders);
  void on_fetched(const std::vector<Result>& results);
  void on_fetch_failed(const TaskIds& ids);

  // Under the lock, and only while the tracer is on. See SpanRecorder.

  void on_assigned(const Orders& orders);
  void begin_task(const TaskThread& thread);
  void end_task(const TaskThread& thread, const Outcome& outcome);
  void begin_wait(const TaskThread& thread);
  void end_wait(const TaskThread& thread);
  /// These two come before the core is told.
  void secede(const TaskThread& thread);
  void rejoin(const TaskThread& thread);
  /// Queues what has been recorded. It is written when the lock is released.
  void send();

 private:
  struct State;

  [[nodiscard]] Time now();
  [[nodiscard]] bool take_start_message(Time start);
  void send_if_full();
  void on_timer();

  Session& session_;
  std::unique_ptr<State> state_;
  Timer timer_;
};

}  // namespace weft::detail::worker
