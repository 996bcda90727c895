#pragma once

#include <sys/types.h>

#include <future>
#include <memory>
#include <optional>
#include <variant>

#include "worker/gpu/discovery/probe.hpp"
#include "worker/supervisor/restart_policy.hpp"
#include "worker/supervisor/spill_cleaner.hpp"
#include "worker/supervisor/worker_plan.hpp"
#include "worker/supervisor/worker_process.hpp"

namespace weft::detail::supervisor {

/// One worker of a supervisor, across restarts. At any time it has no process, or a running process, or a crash that is
/// waiting for a health check of its GPU.
class ManagedWorker {
 public:
  /// A crash, and the health of the GPU afterwards.
  struct CheckedCrash {
    pid_t pid;
    ProcessExit exit;
    gpu::Health health;
  };

  /// `spill_cleaner` must outlive the worker.
  ManagedWorker(WorkerPlan spec, Duration start_timeout, SpillCleaner& spill_cleaner);
  ManagedWorker(const ManagedWorker&) = delete;
  ManagedWorker& operator=(const ManagedWorker&) = delete;
  /// Kills the process, if there is one.
  ~ManagedWorker();

  [[nodiscard]] const WorkerPlan& spec() const { return spec_; }
  [[nodiscard]] RestartPolicy& restart_policy() { return restart_policy_; }
  /// Null unless a process is running.
  [[nodiscard]] WorkerProcess* process() const;
  [[nodiscard]] bool can_start(Time now) const;

  /// Takes ownership of a process that has just been started.
  void adopt(std::unique_ptr<WorkerProcess> process) { state_ = std::move(process); }
  /// Destroys the process, and returns its pid. Returns zero if there was none.
  pid_t reap();

  /// Checks the GPU in the background, to tell a task's bug from a faulty GPU. No process can start meanwhile.
  void start_gpu_check(const gpu::Prober& prober, pid_t pid, const ProcessExit& exit);
  [[nodiscard]] bool is_checking_gpu() const { return std::holds_alternative<CheckingGpu>(state_); }
  /// Returns the result of the check if it has just become available.
  [[nodiscard]] std::optional<CheckedCrash> poll_gpu_check();

  /// Takes the worker out of service for the rest of the supervisor's life.
  void disable() { disabled_ = true; }
  [[nodiscard]] bool is_disabled() const { return disabled_; }

 private:
  struct Stopped {};
  using Running = std::unique_ptr<WorkerProcess>;
  struct CheckingGpu {
    pid_t pid;
    ProcessExit exit;
    std::future<gpu::Health> health;
  };

  WorkerPlan spec_;
  RestartPolicy restart_policy_;
  SpillCleaner& spill_cleaner_;
  std::variant<Stopped, Running, CheckingGpu> state_;
  bool disabled_ = false;
};

}  // namespace weft::detail::supervisor
