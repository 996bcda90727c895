#pragma once

#include <optional>
#include <string>

#include "client/session/session.hpp"
#include "transfer/data_server.hpp"
#include "transfer/push_sender.hpp"
#include "worker/core/worker_core.hpp"

namespace weft::detail::worker {

/// Carries pushed results between a worker's core and other workers.
///
/// Task threads read the rings themselves: after each task, and by polling for a moment when they run out of tasks. So
/// within a node a result reaches its reader without a system call or another thread. Only a worker that has a free
/// slot and no polling thread asks its senders to wake the network thread.
///
/// Every method but `target` is called under the session's lock.
class PushChannel {
 public:
  PushChannel(Session& session, WorkerCore& core) : session_{session}, core_{core} {}

  /// For the data port.
  [[nodiscard]] transfer::DataServer::PushTarget target();

  /// As in Host.
  void prepare_push(const std::string& address);
  void push(const std::string& address, TaskId id, const Bytes& value);
  /// Closes the connections, once the network thread has ended and no task is left that could have a result.
  void close() { sender_.reset(); }

  /// Passes what the rings hold to the core.
  void read_rings() {
    if (rings_.has_rings()) rings_.read_all(receive_);
  }
  /// For an idle thread that is about to sleep. The thread may have been given a task when this returns.
  void poll(Session::Lock& lock, const TaskThread& thread, client::Parker& parker);

 private:
  void request_wakeup_if_idle();

  Session& session_;
  WorkerCore& core_;
  std::optional<transfer::PushSender> sender_;
  transfer::PushReceiver rings_;
  transfer::PushRing::Receive receive_ = [this](TaskId id, Bytes value) { core_.on_pushed(id, std::move(value)); };
  bool is_polling_ = false;
};

}  // namespace weft::detail::worker
