#pragma once

#include <sys/types.h>

#include <string>

#include "common/protocol/messages.hpp"
#include "common/protocol/scheduler_link.hpp"
#include "worker/supervisor/output_tail.hpp"
#include "worker/supervisor/worker_plan.hpp"

namespace weft::wire {
class WorkerSpec;
}  // namespace weft::wire

namespace weft::detail::supervisor {

void encode_worker_spec(const WorkerPlan& spec, wire::WorkerSpec& out);

/// Encodes and sends a supervisor's messages to the scheduler. While it is disconnected, messages are dropped.
class SchedulerReporter {
 public:
  /// `link` must stay alive until `on_disconnected`.
  void on_connected(SchedulerLink& link) { link_ = &link; }
  void on_disconnected() { link_ = nullptr; }
  [[nodiscard]] bool is_connected() const { return link_ != nullptr; }
  /// Whether the reporter is connected, and all earlier messages have been written to the socket.
  [[nodiscard]] bool is_idle() const;

  void report_exit(const std::string& worker, pid_t pid, const WorkerExit& exit);
  /// Says that the worker will not be started again.
  void report_given_up(const std::string& worker, const std::string& reason);
  void report_quarantine(const gpu::Quarantine& quarantine);
  void report_output(const std::string& worker, const OutputTail& tail);
  /// Answers a flush request.
  void report_flushed();
  /// Asks the scheduler to drain all of this supervisor's workers.
  void request_drain();

 private:
  void send(const wire::Envelope& envelope);

  SchedulerLink* link_ = nullptr;
};

}  // namespace weft::detail::supervisor
