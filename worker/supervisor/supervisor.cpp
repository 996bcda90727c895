#include "worker/supervisor/supervisor.hpp"

#include <fmt/core.h>
#include <wire.pb.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>

#include <weft/error.hpp>

#include "common/base/hash.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/net/address.hpp"
#include "common/os/limits.hpp"
#include "common/protocol/run_environment.hpp"
#include "worker/supervisor/memory_limit.hpp"
#include "worker/supervisor/sanitizer_report.hpp"

namespace weft::detail::supervisor {
namespace {

using Cause = WorkerExit::Cause;
using Phase = ControlBlock::Phase;

constexpr Duration tick_interval = std::chrono::seconds{1};
// A longer gap between ticks means that this process was stopped.
constexpr Duration max_tick_gap = 3 * tick_interval;
constexpr Duration memory_check_interval = std::chrono::milliseconds{100};
constexpr Duration gpu_check_poll_interval = std::chrono::milliseconds{20};
// When the cluster shuts down, the scheduler tells the workers too. They get this long to flush their output.
constexpr Duration cluster_shutdown_timeout = std::chrono::seconds{2};
// The delays before reconnecting after an established connection breaks, and after an attempt fails.
constexpr Duration reconnect_delay = std::chrono::milliseconds{10};
constexpr Duration retry_delay = std::chrono::seconds{1};
// How long to keep trying to reach a scheduler of the same launch, which nothing will restart.
constexpr Duration own_scheduler_timeout = std::chrono::seconds{30};

/// Returns `settings`, or throws Error if this process may not open enough files for its workers.
Supervisor::Settings with_descriptors_checked(Supervisor::Settings settings) {
  // A worker gets its control block as a descriptor near 100, and needs pipes, sockets and that block in this process.
  const std::size_t workers = settings.workers.size();
  require_descriptors(std::max<std::size_t>(104, 16 + 6 * workers), "starting " + counted(workers, "worker"));
  return settings;
}

std::vector<std::string> names_of(const std::vector<WorkerPlan>& specs) {
  std::vector<std::string> names(specs.size());
  std::ranges::transform(specs, names.begin(), &WorkerPlan::name);
  return names;
}

}  // namespace

Supervisor::Supervisor(EventLoop& loop, Settings settings, Handlers handlers)
    : loop_{loop},
      settings_{with_descriptors_checked(std::move(settings))},
      handlers_{std::move(handlers)},
      key_{hash_bytes(make_token())},
      program_{settings_.program},
      tick_timer_{loop, [this] { tick(); }},
      reconnect_timer_{loop, [this] { connect(); }},
      output_{loop, reporter_, names_of(settings_.workers)} {
  for (const WorkerPlan& spec : settings_.workers) workers_.emplace_back(spec, settings_.start_limit, spill_cleaner_);
  connect();
  tick();
}

void Supervisor::connect() {
  const auto fill_heartbeat = [this](wire::Heartbeat& heartbeat) {
    if (const Time end = shutdown_.end_time(); end != never)
      heartbeat.set_time_left_ns(std::max<std::int64_t>(1, std::chrono::nanoseconds{end - Clock::now()}.count()));
  };
  link_ = std::make_unique<SchedulerLink>(
      loop_, settings_.destination,
      SchedulerLink::Handlers{[this](wire::Hello& hello) { fill_hello(hello); },
                              [this](const wire::Welcome& welcome) { on_welcome(welcome); },
                              [this](const wire::Envelope& envelope, Decoder&) { on_control(envelope.control()); },
                              [this](const SchedulerLink::Loss& loss) { on_link_lost(loss); },
                              {},
                              fill_heartbeat});
}

void Supervisor::fill_hello(wire::Hello& hello) const {
  wire::SupervisorHello& message = *hello.mutable_supervisor();
  message.set_key(key_);
  message.set_follows_client(settings_.program == nullptr);
  message.set_job(settings_.job);
  if (settings_.program) {
    for (const std::string& argument : settings_.program->arguments()) message.add_arguments(argument);
  }
  for (const ManagedWorker& worker : workers_) {
    if (!worker.is_disabled()) encode_worker_spec(worker.spec(), *message.add_specs());
  }
}

void Supervisor::on_welcome(const wire::Welcome& welcome) {
  reporter_.on_connected(*link_);
  shutdown_.set_shares_job_with_scheduler(!settings_.job.empty() && welcome.job() == settings_.job);
  for (const gpu::Quarantine& quarantine : settings_.quarantined) reporter_.report_quarantine(quarantine);
  if (!settings_.refusal.empty()) return shut_down(settings_.refusal, {});
  log::info("connected to the scheduler at {}{}", link_->connection_info().url(),
            program_ ? "" : "; waiting for a client, to run its program");
  start_workers();
}

void Supervisor::on_control(const wire::Control& control) {
  if (control.flush()) {
    output_.answer_flush_request();
  } else if (control.has_kill_pid()) {
    for (const ManagedWorker& worker : workers_) {
      WorkerProcess* process = worker.process();
      if (process != nullptr && process->pid() == static_cast<pid_t>(control.kill_pid()))
        process->kill(Cause::infrastructure, "was dropped by the scheduler for being silent, and killed");
    }
  } else if (control.has_retire()) {
    drain("the scheduler no longer needs this job", settings_.drain_limit);
  } else if (control.has_job_time_left_ns() && handlers_.job_end_announced) {
    const Duration left = std::chrono::nanoseconds{control.job_time_left_ns()};
    handlers_.job_end_announced(left >= forever ? never : Clock::now() + std::max(left, Duration{}));
  } else if (control.has_program() && (control.program().run() != run_ || !program_)) {
    switch_program(control.program());
  }
}

void Supervisor::on_link_lost(const SchedulerLink::Loss& loss) {
  using Kind = SchedulerLink::Loss::Kind;
  const bool was_connected = reporter_.is_connected();
  reporter_.on_disconnected();
  if (loss.kind == Kind::shutdown) {
    log::info("ending: {}", loss.reason);
    shut_down({}, cluster_shutdown_timeout);
  } else if (shutdown_.has_begun()) {
    shut_down({}, {});
  } else if (loss.kind == Kind::broken) {
    log::warning("{} Trying to reach it again.", loss.reason);
    if (settings_.ends_with_scheduler)
      settings_.destination.connect_timeout = std::min(settings_.destination.connect_timeout, own_scheduler_timeout);
    reconnect_timer_.set(was_connected ? reconnect_delay : retry_delay);
  } else {
    shut_down(settings_.refusal.empty() ? loss.reason : settings_.refusal, {});
  }
}

void Supervisor::switch_program(const wire::Program& wanted) {
  run_ = wanted.run();
  program_.reset();
  for (ManagedWorker& worker : workers_) {
    if (WorkerProcess* process = worker.process()) process->kill(Cause::infrastructure, "was stopped for the next run");
    worker.restart_policy().reset();
  }
  try {
    program_ = std::make_shared<const Program>(
        wanted.path(), std::vector<std::string>{wanted.arguments().begin(), wanted.arguments().end()},
        ClientRun{wanted.run(), wanted.folder(), variables_for_worker(current_environment(), wanted)});
    log::info("running the client's program {}",
              program_->arguments().empty() ? wanted.path() : program_->arguments().front());
  } catch (const Error& error) {
    for (ManagedWorker& worker : workers_) {
      if (!worker.is_disabled()) give_up(worker, error.what());
    }
  }
  start_workers();
}

void Supervisor::start_workers() {
  for (ManagedWorker& worker : workers_) {
    if (reporter_.is_connected() && program_ && !shutdown_.has_begun() && worker.can_start(Clock::now())) start(worker);
  }
}

void Supervisor::start(ManagedWorker& worker) {
  const WorkerPlan& spec = worker.spec();
  const wire::WorkerLaunch launch = make_launch(spec);
  const auto on_exit = [this, &worker](ProcessExit exit) {
    if (exit.sanitizer_log) add_sanitizer_report(exit, output_.take_errors(worker.spec().name));
    loop_.post([this, &worker, exit = std::move(exit)] { on_process_exit(worker, exit); });
  };
  worker.restart_policy().on_started(Clock::now());
  try {
    worker.adopt(std::make_unique<WorkerProcess>(program_, launch.SerializeAsString(),
                                                 output_.variables_for(spec.name, spec.variables),
                                                 output_.descriptors_for(spec.name), on_exit));
  } catch (const std::exception& error) {
    // With the phase `starting`, the message would wrongly blame the program for not calling weft::init.
    on_process_exit(worker, {Phase::joining, {Cause::crashed, "could not be started: " + with_limit(error)}});
  }
}

wire::WorkerLaunch Supervisor::basic_launch(const Settings& settings, const WorkerPlan& plan) {
  wire::WorkerLaunch launch;
  encode_worker_spec(plan, *launch.mutable_spec());
  launch.set_job(settings.job);
  launch.set_first_port(settings.data_ports.first);
  launch.set_last_port(settings.data_ports.last);
  launch.set_device_memory_limit(settings.device_memory_limit);
  // The path is made absolute, since the worker may have another working folder.
  if (std::error_code ignored; !settings.local_directory.empty())
    launch.set_local_directory(std::filesystem::absolute(settings.local_directory, ignored));
  launch.set_protocol(settings.protocol);
  return launch;
}

wire::WorkerLaunch Supervisor::make_launch(const WorkerPlan& spec) const {
  wire::WorkerLaunch launch = basic_launch(settings_, spec);
  launch.set_connection_info(link_->connection_info().to_json());
  launch.set_supervisor(key_);
  launch.set_data_host(settings_.data_host);
  launch.set_silence_limit_ns(std::chrono::nanoseconds{settings_.destination.silence_limit.value_or(forever)}.count());
  launch.set_log_level(static_cast<std::uint32_t>(log::default_level()));
  for (const int cpu : spec.place.cpus) launch.add_cpus(cpu);
  if (spec.place.numa_node >= 0) launch.add_numa_nodes(spec.place.numa_node);
  launch.set_run(program_->run().id);
  return launch;
}

void Supervisor::on_process_exit(ManagedWorker& worker, const ProcessExit& exit) {
  const pid_t pid = worker.reap();
  // Any crash of a GPU worker may be the GPU's fault, since many programs abort at a CUDA error.
  const bool suspects_gpu =
      worker.spec().gpu && pid != 0 && exit.report.cause == Cause::crashed && exit.phase != Phase::starting;
  if (!suspects_gpu || shutdown_.has_begun()) return restart_or_give_up(worker, pid, exit);
  worker.start_gpu_check(settings_.prober, pid, exit);
  tick_timer_.set(Time{});
}

void Supervisor::on_gpu_checked(ManagedWorker& worker, ManagedWorker::CheckedCrash crash) {
  WorkerExit& report = crash.exit.report;
  if (crash.health.status == gpu::HealthStatus::faulty) {
    return quarantine_gpu(worker, crash.pid,
                          fmt::format("{} (before that, its worker {})", crash.health.reason, report.how));
  }
  if (crash.health.status == gpu::HealthStatus::healthy && crash.exit.had_gpu_error && !report.suspects.empty())
    report.how += ". The GPU passed a health check afterwards, so the fault is the task's own";
  restart_or_give_up(worker, crash.pid, crash.exit);
}

void Supervisor::restart_or_give_up(ManagedWorker& worker, pid_t pid, const ProcessExit& exit) {
  // A batch system ends a job with SIGTERM and then SIGKILL, which may reach a worker before its supervisor.
  const bool ended_with_job = shutdown_.has_begun() && exit.report.cause == Cause::killed;
  report_exit(worker, pid, ended_with_job ? WorkerExit{Cause::infrastructure, exit.report.how} : exit.report);
  const std::string summary = fmt::format("worker {} {}", worker.spec().name, exit.report.how);
  if (shutdown_.has_begun()) {
    if (exit.report.cause != Cause::infrastructure) log::warning("{}", summary);
    return end_if_all_exited();
  }

  RestartPolicy& policy = worker.restart_policy();
  switch (policy.on_exit(exit, Clock::now())) {
    case RestartPolicy::Decision::restart_with_warning:
      log::warning("{}{} a new one", summary, summary.ends_with('.') ? " Starting" : "; starting");
      [[fallthrough]];
    case RestartPolicy::Decision::restart:
      return tick();
    case RestartPolicy::Decision::give_up_refused:
      return give_up(worker, summary);
    case RestartPolicy::Decision::give_up_failed_starts:
      if (!program_) return;  // `switch_program` has already given up on the worker.
      return give_up(worker,
                     fmt::format("giving up on worker {} of the program {}, {}", worker.spec().name,
                                 program_->arguments().empty() ? program_->executable() : program_->arguments().front(),
                                 policy.explain_failed_starts(exit, Clock::now(), limit_behind(ENOMEM))));
  }
}

void Supervisor::report_exit(const ManagedWorker& worker, pid_t pid, const WorkerExit& report) {
  if (!reporter_.is_connected()) return;
  output_.send();  // The worker's last output must reach the scheduler before the report of its exit.
  reporter_.report_exit(worker.spec().name, pid, report);
}

void Supervisor::give_up(ManagedWorker& worker, const std::string& reason) {
  log::error("{}", reason);
  worker.restart_policy().give_up();
  reporter_.report_given_up(worker.spec().name, reason);
  if (settings_.program == nullptr) {
    run_ = 0;  // The worker stays in service for the next client, whose program may work.
    return;
  }
  worker.disable();
  failure_ = reason;
  if (handlers_.gave_up) handlers_.gave_up(reason);
  if (std::ranges::all_of(workers_, &ManagedWorker::is_disabled)) shut_down(reason, {});
}

void Supervisor::quarantine_gpu(ManagedWorker& worker, pid_t pid, const std::string& reason) {
  const WorkerPlan& spec = worker.spec();
  const gpu::Quarantine& quarantine = settings_.quarantined.emplace_back(
      gpu::Quarantine{environment_variable("SLURMD_NODENAME").value_or(host_name()), *spec.gpu, reason});
  log::warning("{}", quarantine.report());
  reporter_.report_quarantine(quarantine);
  report_exit(worker, pid, {Cause::infrastructure, "ended, as its GPU is broken"});

  const std::string failure =
      fmt::format("giving up on worker {}, whose GPU {} is quarantined.", spec.name, quarantine.gpu.uuid);
  worker.disable();
  log::error("{}", failure);
  reporter_.report_given_up(spec.name, failure);
  if (handlers_.gave_up) handlers_.gave_up(failure);
  // If one rank exited, mpirun would end all ranks, including those with healthy GPUs.
  if (settings_.ends_with_scheduler) return;
  if (std::ranges::all_of(workers_, &ManagedWorker::is_disabled)) return shut_down(failure, {});
  // A job that was submitted for its GPUs should not be kept alive by its CPU workers.
  const auto has_gpu = [](const ManagedWorker& each) { return each.spec().gpu && !each.is_disabled(); };
  if (!settings_.job.empty() && std::ranges::none_of(workers_, has_gpu)) {
    failure_ = failure;
    drain("its last GPU is quarantined", settings_.drain_limit);
  }
}

void Supervisor::tick() {
  const Time now = Clock::now();
  notice_suspension(now);
  Time next = now + (settings_.enforce_memory_limit ? memory_check_interval : tick_interval);
  const auto wake_at = [&](Time when) {
    if (when > now) next = std::min(next, when);
  };
  if (const ShutdownSchedule::Deadline* deadline = shutdown_.next_drain()) {
    wake_at(deadline->drain_at());
    if (deadline->drain_at() <= now) {
      drain(fmt::format("its {} ends in {}", deadline->is_job_end ? "job" : "lifetime",
                        format_duration(std::max(deadline->at - now, Duration{}))),
            deadline->at - now);
    }
  }
  for (ManagedWorker& worker : workers_) {
    if (auto crash = worker.poll_gpu_check()) on_gpu_checked(worker, std::move(*crash));
  }
  start_workers();
  for (ManagedWorker& worker : workers_) {
    wake_at(worker.restart_policy().next_start());
    if (worker.is_checking_gpu()) wake_at(now + gpu_check_poll_interval);
    if (WorkerProcess* process = worker.process()) {
      wake_at(shutdown_.kill_at());
      check_process(worker, *process, now);
    }
  }
  if (!ended_) tick_timer_.set(next);
}

// Without this, a job that resumes after its old deadline would kill its workers before it has learnt the new one.
void Supervisor::notice_suspension(Time now) {
  const Duration gap = now - std::exchange(last_tick_, now);
  if (gap > max_tick_gap) shutdown_.on_resumed(gap - tick_interval);
}

void Supervisor::check_process(ManagedWorker& worker, WorkerProcess& process, Time now) const {
  if (shutdown_.kill_at() <= now) process.kill(Cause::infrastructure, "was ended at its deadline");
  if (process.phase() == Phase::starting) {
    const RestartPolicy::Startup startup = worker.restart_policy().check_startup(now);
    if (startup == RestartPolicy::Startup::timed_out) {
      process.kill(Cause::killed, "was killed after " + format_duration(settings_.start_limit));
    } else if (startup == RestartPolicy::Startup::slow) {
      log::warning(
          "worker {} has not reached weft::init after {}. Whatever comes before that in main runs in every worker.",
          worker.spec().name, format_duration(RestartPolicy::slow_start));
    }
  }
  if (settings_.enforce_memory_limit) enforce_memory_limit(process, worker.spec().capacity.memory);
}

void Supervisor::set_deadline(Time deadline, Duration margin, bool is_job_end) {
  notice_suspension(Clock::now());
  shutdown_.set_deadline({deadline, margin, is_job_end});
  // A heartbeat carries the time that is left, which the placing of tasks depends on.
  if (link_ && link_->is_welcomed()) link_->send_heartbeat();
  tick();
}

void Supervisor::drain(const std::string& reason, Duration timeout) {
  if (shutdown_.has_begun()) return;
  log::info("draining, because {}", reason);
  reporter_.request_drain();
  shut_down({}, reporter_.is_connected() ? timeout : Duration{});
}

void Supervisor::stop() { shut_down({}, {}); }

void Supervisor::shut_down(const std::string& failure, Duration kill_timeout) {
  if (!failure.empty()) failure_ = failure;
  shutdown_.begin(Clock::now() + kill_timeout);
  for (const ManagedWorker& worker : workers_) {
    WorkerProcess* process = worker.process();
    if (process != nullptr && process->phase() < Phase::serving)
      process->kill(Cause::infrastructure, "was killed before it joined, because its supervisor is shutting down");
  }
  tick_timer_.set(Time{});
  end_if_all_exited();
}

void Supervisor::end_if_all_exited() {
  if (std::ranges::any_of(workers_, [](const ManagedWorker& worker) { return worker.process() != nullptr; })) return;
  if (!std::exchange(ended_, true)) handlers_.ended(failure_);
}

}  // namespace weft::detail::supervisor
