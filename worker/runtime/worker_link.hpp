#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "client/session/session.hpp"
#include "worker/core/worker_core.hpp"
#include "worker/gpu_tasks/worker_gpu.hpp"
#include "worker/profiler/profiler.hpp"
#include "worker/runtime/activity_sampler.hpp"
#include "worker/runtime/process_hooks.hpp"
#include "worker/runtime/running_task_reporter.hpp"
#include "worker/runtime/spill_io.hpp"
#include "worker/runtime/tracer.hpp"
#include "worker/runtime/value_server.hpp"

namespace weft::detail::worker {

/// A worker's side of its connection to the scheduler. It joins the cluster, passes orders and ticks to the core,
/// fills heartbeats, and ends the worker when the connection is lost or a task will not stop.
class WorkerLink final : public client::LinkHooks {
 public:
  /// `worker_gpu` is null in a CPU worker.
  WorkerLink(Session& session, WorkerCore& core, SpillIo& spill_io, ValueServer& values, Tracer& tracer,
             gpu_tasks::WorkerGpu* worker_gpu, ProcessHooks& process, std::string worker_name);

  /// Connects once the session's loop runs. `launch` must stay alive.
  void start(const wire::WorkerLaunch& launch);
  /// Slurm signals every process of a job, and a user may signal only this one, so a worker that has its own process
  /// handles SIGTERM itself.
  void drain_on_sigterm();
  /// When this process last got SIGTERM, or the clock's epoch. Any thread may call it.
  [[nodiscard]] Time last_sigterm() const { return last_sigterm_; }

  void on_welcome() override { control_block_.phase = supervisor::ControlBlock::Phase::serving; }
  void on_orders(Orders& orders) override;
  void on_control(const wire::Control& control) override;
  void on_loss(const SchedulerLink::Loss& loss) override;
  void fill_heartbeat(wire::Heartbeat& heartbeat) override;
  [[nodiscard]] Time tick(Session::Lock& lock) override;
  void complete_report() override;
  void on_trace_order(const std::string& bytes) override { tracer_.on_order(bytes); }
  void on_fetching(const std::vector<FetchOrder>& orders) override { tracer_.on_fetching(orders); }
  void on_fetched(const std::vector<Result>& results) override { tracer_.on_fetched(results); }
  void on_fetch_failed(const TaskIds& ids) override { tracer_.on_fetch_failed(ids); }

 private:
  void introduce(wire::Hello& hello, const wire::WorkerLaunch& launch);
  void on_sigterm();
  void send_profile(std::string samples);
  void after_tick(Session::Lock& lock);

  Session& session_;
  WorkerCore& core_;
  SpillIo& spill_io_;
  ValueServer& values_;
  Tracer& tracer_;
  gpu_tasks::WorkerGpu* gpu_;
  ProcessHooks& process_;
  supervisor::ControlBlock& control_block_ = process_.control_block();
  std::string worker_name_;
  ActivitySampler sampler_;
  RunningTaskReporter running_tasks_{session_.loop(), [this] { session_.link().send_heartbeat(); }};
  // While the core asks for an exit, the timer checks whether the last report has been sent or the deadline has passed.
  Timer exit_timer_;
  std::optional<Time> exit_deadline_;
  std::atomic<Time> last_sigterm_{};
  profiler::Profiler profiler_{&session_, [this](std::string samples) { send_profile(std::move(samples)); }};
};

}  // namespace weft::detail::worker
