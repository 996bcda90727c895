#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "common/os/process.hpp"
#include "worker/supervisor/control_block.hpp"
#include "worker/supervisor/process_exit.hpp"
#include "worker/supervisor/program.hpp"

namespace weft::detail::supervisor {

/// One worker process and its control block. A dedicated thread starts the process and waits for it, so the supervisor,
/// which may live in the user's process, needs no SIGCHLD handler.
class WorkerProcess {
 public:
  /// Starts the process. `launch` is a serialized wire::WorkerLaunch. `streams` are the standard output and error, as
  /// in `Command::descriptors`. `on_exit` is called on the waiting thread. Throws Error.
  WorkerProcess(std::shared_ptr<const Program> program, const std::string& launch, const Environment& variables,
                std::map<int, int> streams, std::function<void(ProcessExit)> on_exit);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  /// Kills the process and its process group, and reaps it.
  ~WorkerProcess();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] ControlBlock::Phase phase() const { return block_->phase; }
  [[nodiscard]] const ControlBlock& control_block() const { return *block_; }

  /// Sends SIGKILL. `how` completes the sentence "the worker ...". The exit is reported with the first call's reason.
  void kill(WorkerExit::Cause cause, const std::string& how);

 private:
  [[nodiscard]] ProcessExit await_exit(pid_t pid) const;

  std::shared_ptr<const Program> program_;
  SharedControlBlock block_;
  pid_t pid_ = 0;
  WorkerExit kill_reason_;  ///< Written once, before `killed_` is set, and read by the waiting thread only after that.
  std::atomic<bool> killed_{false};
  std::thread thread_;
};

}  // namespace weft::detail::supervisor
