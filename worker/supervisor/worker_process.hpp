#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "common/os/process.hpp"
#include "common/protocol/messages.hpp"
#include "worker/supervisor/control_block.hpp"
#include "worker/supervisor/program.hpp"

namespace weft::detail::supervisor {

/// One life of a worker. A thread of its own starts it and waits for it, so no signal handler is needed in the
/// supervisor's process, which may be the user's.
class WorkerProcess {
 public:
  struct Ending {
    ControlBlock::Phase phase;
    WorkerExit exit;
    bool lost_card = false;  ///< It ended because its GPU could not be used.
  };

  /// `launch` is a serialized wire::Launch. `streams` are its output and error, as in `Command::descriptors`. `ended`
  /// is called on that thread. Throws Error.
  WorkerProcess(std::shared_ptr<const Program> program, const std::string& launch, const Environment& variables,
                std::map<int, int> streams, std::function<void(Ending)> ended);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  /// Kills it and whatever it has started.
  ~WorkerProcess();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] ControlBlock::Phase phase() const { return block_->phase; }
  [[nodiscard]] const ControlBlock& block() const { return *block_; }

  /// `how` completes "the worker ...". The first call decides what the ending says.
  void kill(WorkerExit::Cause cause, const std::string& how);

 private:
  [[nodiscard]] Ending examine(std::optional<int> wait_status, bool kernel_killed_for_memory) const;

  std::shared_ptr<const Program> program_;
  SharedControlBlock block_;
  pid_t pid_ = 0;
  WorkerExit intended_;
  std::atomic<bool> killed_{false};
  std::thread thread_;
};

}  // namespace weft::detail::supervisor
