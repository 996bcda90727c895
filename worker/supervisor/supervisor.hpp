#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/protocol/scheduler_link.hpp"
#include "worker/supervisor/managed_worker.hpp"
#include "worker/supervisor/output_forwarder.hpp"
#include "worker/supervisor/scheduler_reporter.hpp"
#include "worker/supervisor/shutdown_schedule.hpp"

namespace weft::wire {
class Control;
class Program;
class WorkerLaunch;
}  // namespace weft::wire

namespace weft::detail::supervisor {

/// Keeps a set of workers running, and tells the scheduler how each process exited. It runs no task's code, and is used
/// on its loop's thread.
///
/// This class connects the scheduler, the timers and the processes. The decisions are made by `classify_exit`,
/// RestartPolicy, ShutdownSchedule and `choose_memory_action`.
class Supervisor {
 public:
  struct Settings {
    ConnectOptions destination;
    std::vector<WorkerPlan> workers;
    /// If null, the supervisor runs the program of whichever client the scheduler is serving.
    std::shared_ptr<const Program> program{};
    /// The address of the workers' data ports. By default, their own end of the connection to the scheduler.
    std::string data_host{};
    PortRange data_ports{};
    bool enforce_memory_limit = false;
    std::string local_directory{};  ///< Where the workers spill.
    std::string protocol{};         ///< "auto", "tcp" or "ucx".
    /// The scheduler belongs to the same launch, so no other scheduler will replace it once it has gone.
    bool ends_with_scheduler = false;
    std::string job{};  ///< The Slurm job's id, or empty.
    /// How long a process may take to reach weft::init.
    Duration start_limit = forever;
    /// How long the workers may take to drain when no deadline says otherwise.
    Duration drain_limit = std::chrono::minutes{5};
    gpu::Prober prober{};
    std::uint64_t device_memory_limit = 0;
    /// The GPUs that failed a health check. They are reported to the scheduler on every connection.
    std::vector<gpu::Quarantine> quarantined{};
    /// Owns the locks that keep other ranks off the workers' GPUs.
    std::shared_ptr<const void> claims{};
    /// If not empty, why there are no workers. The supervisor reports its quarantines and then ends with this failure.
    std::string refusal{};
  };

  struct Handlers {
    /// Called once, when the supervisor has shut down and every worker has exited. `failure` is empty on success.
    std::function<void(const std::string& failure)> ended;
    /// Called when the supervisor has permanently given up on one worker.
    std::function<void(const std::string& reason)> gave_up{};
    /// Called when the scheduler says when Slurm will end this job. `end` may be `never`.
    std::function<void(Time end)> job_end_announced{};
  };

  /// Throws Error.
  Supervisor(EventLoop& loop, Settings settings, Handlers handlers);

  /// Has the workers finish their tasks, hand over their values and exit. Any that remain after `timeout` are killed.
  void drain(const std::string& reason, Duration timeout);
  /// Drains the workers `margin` before `deadline`, which replaces any earlier one of its kind. See ShutdownSchedule.
  void set_deadline(Time deadline, Duration margin, bool is_job_end);
  /// Kills the workers.
  void stop();
  /// Relays the workers' output so far, and sends it to the dashboard. Call it on any thread but the loop's.
  void flush_output() { output_.flush(); }

  /// What the settings and its plan tell a worker, whether it runs as a process or as threads.
  [[nodiscard]] static wire::WorkerLaunch basic_launch(const Settings& settings, const WorkerPlan& plan);

 private:
  void connect();
  void fill_hello(wire::Hello& hello) const;
  void on_welcome(const wire::Welcome& welcome);
  void on_control(const wire::Control& control);
  void on_link_lost(const SchedulerLink::Loss& loss);
  void switch_program(const wire::Program& wanted);

  void start_workers();
  void start(ManagedWorker& worker);
  [[nodiscard]] wire::WorkerLaunch make_launch(const WorkerPlan& spec) const;
  void on_process_exit(ManagedWorker& worker, const ProcessExit& exit);
  void on_gpu_checked(ManagedWorker& worker, ManagedWorker::CheckedCrash crash);
  void restart_or_give_up(ManagedWorker& worker, pid_t pid, const ProcessExit& exit);
  void report_exit(const ManagedWorker& worker, pid_t pid, const WorkerExit& report);
  void give_up(ManagedWorker& worker, const std::string& reason);
  void quarantine_gpu(ManagedWorker& worker, pid_t pid, const std::string& reason);

  /// Does whatever is due, and sets the timer for the next tick.
  void tick();
  void notice_suspension(Time now);
  void check_process(ManagedWorker& worker, WorkerProcess& process, Time now) const;
  void shut_down(const std::string& failure, Duration kill_timeout);
  void end_if_all_exited();

  EventLoop& loop_;
  Settings settings_;
  Handlers handlers_;
  std::uint64_t key_;                       ///< A random number by which the scheduler matches workers to supervisor.
  std::shared_ptr<const Program> program_;  ///< Null while there is no program to run.
  std::uint64_t run_ = 0;                   ///< The client's run that is being served. Zero after giving up on it.
  std::unique_ptr<SchedulerLink> link_;
  SchedulerReporter reporter_;
  ShutdownSchedule shutdown_;
  bool ended_ = false;
  std::string failure_;
  Time last_tick_ = Clock::now();
  Timer tick_timer_;
  Timer reconnect_timer_;
  // The next two must outlive the workers, to relay their last output and to remove their files.
  OutputForwarder output_;
  SpillCleaner spill_cleaner_;
  std::deque<ManagedWorker> workers_;
};

}  // namespace weft::detail::supervisor
