#include "worker/supervisor/process_exit.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <string>
#include <vector>

#include "common/os/process.hpp"

namespace weft::detail::supervisor {
namespace {

using Cause = WorkerExit::Cause;
using Phase = ControlBlock::Phase;

/// Whether the process died of a signal that people and batch systems send, as opposed to one that a bug raises.
bool is_termination(int wait_status) {
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

/// Returns the task that crashed if that is known, and otherwise every task that was running.
std::vector<WorkerExit::Suspect> find_suspects(const ControlBlock& block, Cause cause) {
  std::vector<WorkerExit::Suspect> suspects;
  const auto add = [&](const ControlBlock::RunningTask& task) {
    if (task.path != TaskPath::none) suspects.push_back({task.path, task.position});
  };
  if (cause == Cause::crashed) add(block.crashed_task);
  if (cause != Cause::infrastructure && suspects.empty()) {
    const std::size_t count = std::min<std::size_t>(block.running_tasks_used, ControlBlock::max_threads);
    std::for_each_n(block.running_tasks.begin(), count, add);
  }
  return suspects;
}

}  // namespace

ProcessExit classify_exit(const ControlBlock& block, const ExitEvidence& evidence) {
  // The phase is clamped, since a faulty task may have overwritten it.
  ProcessExit exit{std::min(block.phase.load(), Phase::refused), {}};
  WorkerExit& report = exit.report;
  const std::optional<int>& status = evidence.wait_status;
  const bool recorded_crash = block.crash_claimed != 0;
  report.how = status ? describe_exit(*status) : "ended";

  if (exit.phase > Phase::serving) {
    report.how = "ended: " + std::string{block.exit_reason.view()};
  } else if (!block.gpu_error.view().empty()) {
    report = {Cause::crashed, "ended at a CUDA error: " + std::string{block.gpu_error.view()}};
    exit.had_gpu_error = true;
  } else if (evidence.kill_reason && !recorded_crash) {
    report = *evidence.kill_reason;
  } else if (evidence.oom_killed) {
    report = {Cause::memory, "was killed by the kernel with SIGKILL, because its job or node ran out of memory"};
  } else if (block.signal_came_from_outside != 0 || (!recorded_crash && (!status || is_termination(*status)))) {
    report.cause = Cause::killed;
  } else {
    report.cause = Cause::crashed;
    report.backtrace = block.backtrace.view();
    if (block.stopped_by_sanitizer != 0) exit.sanitizer_log = block.sanitizer_log.view();
  }
  report.suspects = find_suspects(block, report.cause);
  return exit;
}

}  // namespace weft::detail::supervisor
