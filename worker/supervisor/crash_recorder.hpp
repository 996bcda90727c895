#pragma once

#include <memory>

#include "worker/supervisor/control_block.hpp"

namespace weft::detail::supervisor {

/// Installs handlers in a worker, so that a fatal signal, a call of exit() or a sanitizer's fatal error writes the task
/// and a backtrace to `block`.
void record_crashes(ControlBlock& block);

/// While a CrashScope exists, a crash of the calling thread is attributed to the task that `task` shows. It gives the
/// thread a signal stack, so that a stack overflow is recorded too.
class CrashScope {
 public:
  explicit CrashScope(const ControlBlock::RunningTask& task);
  CrashScope(const CrashScope&) = delete;
  CrashScope& operator=(const CrashScope&) = delete;
  ~CrashScope();

 private:
  std::unique_ptr<char[]> signal_stack_;
};

}  // namespace weft::detail::supervisor
