#include "worker/supervisor/supervisor.hpp"

#include <fmt/core.h>
#include <wire.pb.h>

#include <algorithm>
#include <filesystem>

#include <weft/error.hpp>

#include "common/base/hash.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/limits.hpp"
#include "common/protocol/run_environment.hpp"

namespace weft::detail::supervisor {
namespace {

using namespace std::chrono_literals;
using Phase = ControlBlock::Phase;

constexpr int max_failed_starts = 5;
constexpr Duration first_pause = 50ms;
constexpr Duration slow_start = 10s;

void describe(const SeatPlan& plan, wire::WorkerSpec& seat) {
  seat.set_name(plan.name);
  encode_needs(plan.capacity, *seat.mutable_capacity());
  if (plan.gpu) describe_card(*plan.gpu, *seat.mutable_gpu());
}

}  // namespace

Supervisor::Supervisor(EventLoop& loop, Settings settings, Handlers handlers)
    : loop_{loop},
      settings_{std::move(settings)},
      handlers_{std::move(handlers)},
      key_{hash_bytes(make_token())},
      program_{settings_.program},
      watch_timer_{loop, [this] { watch(); }},
      reconnect_timer_{loop, [this] { connect(); }},
      output_timer_{loop, [this] { send_output(); }} {
  // A worker gets its board as a descriptor near 100, and has pipes, sockets and a board in this process.
  require_descriptors(std::max<std::size_t>(104, 16 + 6 * settings_.seats.size()),
                      "starting " + counted(settings_.seats.size(), "worker"));
  relay_output();
  for (const SeatPlan& plan : settings_.seats) seats_.push_back({plan});
  connect();
  watch();
}

Supervisor::~Supervisor() { sweep_spills(); }

void Supervisor::connect() {
  const auto welcomed = [this](const wire::Welcome& welcome) {
    connected_ = true;
    shares_job_with_scheduler_ = !settings_.job.empty() && welcome.job() == settings_.job;
    for (const gpu::Quarantine& quarantine : settings_.quarantined) send_quarantine(quarantine);
    if (!settings_.refusal.empty()) return wind_down(settings_.refusal, {});
    log::info("connected to the scheduler at {}{}", link_->contact().url(),
              program_ ? "" : "; waiting for a client, to run its program");
    fill_seats();
  };
  const auto message = [this](const wire::Envelope& envelope, Decoder&) { obey(envelope.control()); };
  const auto fill_heartbeat = [this](wire::Heartbeat& heartbeat) {
    Time end = kill_at_.value_or(never);
    for (const Deadline& deadline : deadlines_) end = std::min(end, deadline.at);
    if (end != never)
      heartbeat.set_time_left_ns(std::max<std::int64_t>(1, std::chrono::nanoseconds{end - Clock::now()}.count()));
  };
  link_ = std::make_unique<SchedulerLink>(
      loop_, settings_.destination,
      SchedulerLink::Handlers{[this](wire::Hello& hello) { introduce(hello); },
                              welcomed,
                              message,
                              [this](const SchedulerLink::Loss& loss) { on_loss(loss); },
                              {},
                              fill_heartbeat});
}

void Supervisor::introduce(wire::Hello& hello) const {
  wire::SupervisorHello& supervisor = *hello.mutable_supervisor();
  supervisor.set_key(key_);
  supervisor.set_follows_client(settings_.program == nullptr);
  supervisor.set_job(settings_.job);
  if (settings_.program) {
    for (const std::string& argument : settings_.program->arguments()) supervisor.add_arguments(argument);
  }
  for (const Seat& seat : seats_) {
    if (!seat.closed) describe(seat.plan, *supervisor.add_seats());
  }
}

void Supervisor::obey(const wire::Control& directive) {
  if (directive.has_kill_pid()) {
    for (const Seat& seat : seats_) {
      if (!seat.process || seat.process->pid() != static_cast<pid_t>(directive.kill_pid())) continue;
      seat.process->kill(WorkerExit::Cause::outside, "was dropped by the scheduler for being silent, and killed");
    }
  } else if (directive.has_retire()) {
    drain("the scheduler no longer needs this job", settings_.drain_limit);
  } else if (directive.has_program() && (directive.program().run() != run_ || !program_)) {
    const wire::Program& wanted = directive.program();
    run_ = wanted.run();
    program_.reset();
    for (Seat& seat : seats_) {
      if (seat.process) seat.process->kill(WorkerExit::Cause::outside, "made way for the next run");
      seat.failed_starts = 0;
      seat.not_before = {};
    }
    try {
      program_ = std::make_shared<const Program>(
          wanted.path(), std::vector<std::string>{wanted.arguments().begin(), wanted.arguments().end()},
          ClientRun{wanted.run(), wanted.folder(), variables_for_worker(current_environment(), wanted)});
      log::info("running the client's program {}",
                program_->arguments().empty() ? wanted.path() : program_->arguments().front());
    } catch (const Error& error) {
      for (Seat& seat : seats_) {
        if (!seat.closed) close_seat(seat, error.what());
      }
    }
    fill_seats();
  }
}

void Supervisor::on_loss(const SchedulerLink::Loss& loss) {
  using Kind = SchedulerLink::Loss::Kind;
  const bool was_connected = std::exchange(connected_, false);
  if (loss.kind == Kind::shutdown) {
    log::info("ending: {}", loss.reason);
    wind_down({}, 2s);  // The workers have been told too, and are flushing their output.
  } else if (kill_at_) {
    wind_down({}, {});
  } else if (loss.kind == Kind::broken) {
    log::warning("{} Trying to reach it again.", loss.reason);
    if (settings_.ends_with_scheduler)
      settings_.destination.patience = std::min<Duration>(settings_.destination.patience, 30s);
    reconnect_timer_.set(was_connected ? 10ms : 1s);
  } else {
    wind_down(settings_.refusal.empty() ? loss.reason : settings_.refusal, {});
  }
}

void Supervisor::fill_seats() {
  for (Seat& seat : seats_) {
    if (connected_ && program_ && !kill_at_ && !seat.closed && !seat.process && !seat.inquest &&
        seat.not_before <= Clock::now())
      start(seat);
  }
}

void Supervisor::start(Seat& seat) {
  wire::WorkerLaunch launch;
  describe(seat.plan, *launch.mutable_seat());
  launch.set_contact(link_->contact().to_json());
  launch.set_supervisor(key_);
  launch.set_job(settings_.job);
  launch.set_data_host(settings_.data_host);
  launch.set_first_port(settings_.data_ports.first);
  launch.set_last_port(settings_.data_ports.last);
  launch.set_silence_limit_ns(std::chrono::nanoseconds{settings_.destination.silence_limit.value_or(forever)}.count());
  launch.set_log_level(static_cast<std::uint32_t>(log::default_level()));
  for (const int cpu : seat.plan.place.cpus) launch.add_cpus(cpu);
  if (seat.plan.place.numa_node >= 0) launch.add_numa_nodes(seat.plan.place.numa_node);
  launch.set_device_memory_limit(settings_.device_memory_limit);
  // The worker may start in another folder than this process did.
  if (std::error_code ignored; !settings_.local_directory.empty())
    launch.set_local_directory(std::filesystem::absolute(settings_.local_directory, ignored));
  launch.set_run(program_->run().id);
  launch.set_protocol(settings_.protocol);
  seat.started = Clock::now();
  try {
    seat.process = std::make_unique<WorkerProcess>(
        program_, launch.SerializeAsString(), seat.plan.variables, output_->descriptors_for(seat.plan.name),
        [this, &seat](WorkerProcess::Ending ending) {
          loop_.post([this, &seat, ending = std::move(ending)] { on_ended(seat, ending); });
        });
  } catch (const std::exception& error) {
    // It gets the phase after `starting`, since the program is not to blame for missing `weft::init`.
    on_ended(seat, {Phase::joining, {WorkerExit::Cause::crashed, "could not be started: " + with_limit(error)}});
  }
}

void Supervisor::on_ended(Seat& seat, const WorkerProcess::Ending& ending) {
  const pid_t pid = seat.process ? seat.process->pid() : 0;
  note_spills(seat);
  seat.process.reset();
  if (seat.plan.gpu && ending.exit.cause == WorkerExit::Cause::crashed && ending.phase != Phase::starting &&
      pid != 0 && !kill_at_)
    open_inquest(seat, pid, ending);
  else
    bury(seat, pid, ending);
}

void Supervisor::bury(Seat& seat, pid_t pid, const WorkerProcess::Ending& ending) {
  const WorkerExit& exit = ending.exit;
  const std::string story = fmt::format("worker {} {}", seat.plan.name, exit.how);
  const bool on_purpose = exit.cause == WorkerExit::Cause::outside;
  seat.failed_starts = ending.phase < Phase::serving && !on_purpose ? seat.failed_starts + 1 : 0;
  send_worker_exit(seat, pid, exit);

  if (kill_at_) {
    if (!on_purpose) log::warning("{}", story);
    end_if_done();
  } else if (ending.phase == Phase::ends_refused) {
    close_seat(seat, story);
  } else if (seat.failed_starts >= max_failed_starts && program_) {
    close_seat(seat, why_given_up(seat, ending));
  } else {
    if (ending.phase != Phase::ends_for_good && (!on_purpose || ending.phase == Phase::ends_to_be_replaced))
      log::warning("{}; starting a new one", story);
    // One that left by itself may know something that this process is about to hear, such as the end of the cluster.
    if (seat.failed_starts > 0)
      seat.not_before = Clock::now() + first_pause * (1 << (seat.failed_starts - 1));
    else if (ending.phase > Phase::serving)
      seat.not_before = Clock::now() + first_pause;
    watch();
  }
}

std::string Supervisor::why_given_up(const Seat& seat, const WorkerProcess::Ending& ending) const {
  const std::string opening =
      fmt::format("giving up on worker {} of the program {}", seat.plan.name,
                  program_->arguments().empty() ? program_->executable() : program_->arguments().front());
  const bool before_init = ending.phase == Phase::starting;
  if (before_init && Clock::now() - seat.started > settings_.start_limit) {
    return fmt::format(
        "{}, which did not reach weft::init within {}. Call that first in main, or raise --death-timeout.", opening,
        format_duration(settings_.start_limit));
  }
  const WorkerExit& exit = ending.exit;
  const std::string limit = exit.how.find("ulimit") == std::string::npos ? limit_behind(ENOMEM) : "";
  return fmt::format("{}, which died {} times in a row before it joined. The last time, it {}.{}{}{}{}", opening,
                     seat.failed_starts, exit.how,
                     before_init ? " It never reached weft::init, which must come first in main." : "",
                     limit.empty() ? "" : " " + limit + ", which may be too low.", exit.backtrace.empty() ? "" : "\n",
                     exit.backtrace);
}

// A seat that follows clients stays open for the next one, whose program may be sound.
void Supervisor::close_seat(Seat& seat, const std::string& failure) {
  log::error("{}", failure);
  seat.closed = settings_.program != nullptr;
  seat.not_before = never;
  send_closure(seat, failure);
  if (!seat.closed) {
    run_ = 0;
    return;
  }
  failure_ = failure;
  if (handlers_.seat_lost) handlers_.seat_lost(failure);
  if (std::all_of(seats_.begin(), seats_.end(), [](const Seat& each) { return each.closed; })) wind_down(failure, {});
}

void Supervisor::send_closure(const Seat& seat, const std::string& failure) {
  if (!connected_) return;
  wire::Envelope envelope;
  envelope.mutable_worker_exit()->set_name(seat.plan.name);
  envelope.mutable_worker_exit()->set_how(failure);
  envelope.mutable_worker_exit()->set_no_restart(true);
  link_->send(envelope);
}

void Supervisor::send_worker_exit(const Seat& seat, pid_t pid, const WorkerExit& exit) {
  if (!connected_) return;
  send_output();  // Its last words come before the news of its death.
  wire::Envelope envelope;
  wire::WorkerExit& worker_exit = *envelope.mutable_worker_exit();
  worker_exit.set_name(seat.plan.name);
  worker_exit.set_pid(static_cast<std::uint32_t>(pid));
  worker_exit.set_cause(number(exit.cause));
  worker_exit.set_how(exit.how);
  worker_exit.set_backtrace(exit.backtrace);
  for (const WorkerExit::Suspect& suspect : exit.suspects) {
    wire::Suspect& row = *worker_exit.add_suspects();
    row.set_path(number(suspect.path));
    row.set_position(number(suspect.position));
  }
  link_->send(envelope);
}

void Supervisor::watch() {
  const Time now = Clock::now();
  Time next = now + (settings_.enforce_memory_limit ? 100ms : 1s);
  const auto due = [&](Time when) {
    if (when > now) next = std::min(next, when);
    return when <= now;
  };
  for (const Deadline& deadline : std::vector{deadlines_}) {
    if (kill_at_ || (deadline.is_the_jobs && shares_job_with_scheduler_) || !due(deadline.at - deadline.margin))
      continue;
    drain(fmt::format("its {} ends in {}", deadline.is_the_jobs ? "job" : "lifetime",
                      format_duration(std::max(deadline.at - now, Duration{}))),
          deadline.at - now);
  }
  for (Seat& seat : seats_) {
    if (seat.inquest && seat.inquest->health.wait_for(0s) == std::future_status::ready) close_inquest(seat);
  }
  fill_seats();
  for (Seat& seat : seats_) {
    (void)due(seat.not_before);
    if (seat.inquest) (void)due(now + 20ms);
    if (!seat.process) continue;
    if (kill_at_ && due(*kill_at_)) seat.process->kill(WorkerExit::Cause::outside, "was ended at its deadline");
    if (seat.process->phase() == Phase::starting && now - seat.started > settings_.start_limit) {
      seat.failed_starts = max_failed_starts;
      seat.process->kill(WorkerExit::Cause::killed, "was killed after " + format_duration(settings_.start_limit));
    } else if (seat.process->phase() == Phase::starting && now - seat.started > slow_start &&
               !std::exchange(seat.warned_of_slow_start, true)) {
      log::warning(
          "worker {} has not reached weft::init after {}. Whatever comes before that in main runs in every worker.",
          seat.plan.name, format_duration(slow_start));
    }
    if (settings_.enforce_memory_limit) check_memory(seat);
  }
  if (!ended_) watch_timer_.set(next);
}

void Supervisor::set_deadline(Time deadline, Duration margin, bool is_the_jobs) {
  deadlines_.push_back({deadline, margin, is_the_jobs});
  watch();
}

void Supervisor::drain(const std::string& why, Duration limit) {
  if (kill_at_) return;
  log::info("draining, because {}", why);
  if (connected_) {
    wire::Envelope envelope;
    envelope.set_retire(true);
    link_->send(envelope);
  }
  wind_down({}, connected_ ? limit : Duration{});
}

void Supervisor::stop() { wind_down({}, {}); }

void Supervisor::wind_down(const std::string& failure, Duration limit) {
  if (!failure.empty()) failure_ = failure;
  kill_at_ = std::min(kill_at_.value_or(never), Clock::now() + limit);
  for (const Seat& seat : seats_) {
    if (seat.process && seat.process->phase() < Phase::serving)
      seat.process->kill(WorkerExit::Cause::outside, "was no longer wanted");
  }
  watch_timer_.set(Time{});
  end_if_done();
}

void Supervisor::end_if_done() {
  if (std::any_of(seats_.begin(), seats_.end(), [](const Seat& seat) { return seat.process != nullptr; })) return;
  if (!std::exchange(ended_, true)) handlers_.ended(failure_);
}

}  // namespace weft::detail::supervisor
