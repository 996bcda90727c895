#pragma once

#include <optional>
#include <string>

#include "common/protocol/messages.hpp"
#include "worker/supervisor/control_block.hpp"

namespace weft::detail::supervisor {

/// How a worker process ended.
struct ProcessExit {
  ControlBlock::Phase phase;   ///< The last phase that the worker reached.
  WorkerExit report;           ///< What the scheduler is told.
  bool had_gpu_error = false;  ///< The worker exited because a CUDA error made its GPU unusable.
  /// Set if a sanitizer ended the worker: the file that has its report, or an empty string for standard error.
  std::optional<std::string> sanitizer_log{};
};

/// What the supervisor observed about an exit, apart from the control block.
struct ExitEvidence {
  /// As from waitpid. Empty if the user's code reaped the process first.
  std::optional<int> wait_status{};
  /// The process died of SIGKILL, and the kernel's count of out-of-memory kills rose while it ran.
  bool oom_killed = false;
  /// The reason that the supervisor gave, if it killed the process.
  std::optional<WorkerExit> kill_reason{};
};

/// Decides why a worker exited, and which tasks may have caused that. It does no I/O, so the report's backtrace is the
/// raw text of the control block.
[[nodiscard]] ProcessExit classify_exit(const ControlBlock& block, const ExitEvidence& evidence);

}  // namespace weft::detail::supervisor
