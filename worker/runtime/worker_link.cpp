#include "worker/runtime/worker_link.hpp"

#include <wire.pb.h>

#include <cerrno>
#include <csignal>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/os/affinity.hpp"
#include "common/protocol/flush_request.hpp"
#include "worker/runtime/task_output.hpp"

namespace weft::detail::worker {

WorkerLink::WorkerLink(Session& session, WorkerCore& core, SpillIo& spill_io, ValueServer& values, Tracer& tracer,
                       gpu_tasks::WorkerGpu* worker_gpu, ProcessHooks& process, std::string worker_name)
    : session_{session},
      core_{core},
      spill_io_{spill_io},
      values_{values},
      tracer_{tracer},
      gpu_{worker_gpu},
      process_{process},
      worker_name_{std::move(worker_name)},
      sampler_{session.loop(),
               {[this] {
                  const Session::Lock lock{session_};
                  sampler_.sample(Clock::now(), core_.activity());
                },
                [this](const wire::Envelope& envelope) { session_.link().send(envelope); }}},
      exit_timer_{session.loop(), [this] {
                    Session::Lock lock{session_};
                    after_tick(lock);
                  }} {}

void WorkerLink::start(const wire::WorkerLaunch& launch) {
  session_.start_link({.connection_info = ConnectionInfo::from_json(launch.connection_info()),
                       .silence_limit = std::chrono::nanoseconds{launch.silence_limit_ns()}},
                      [this, &launch](wire::Hello& hello) { introduce(hello, launch); });
}

void WorkerLink::drain_on_sigterm() {
  session_.loop().on_signals({SIGTERM}, [this](int) { on_sigterm(); });
}

void WorkerLink::introduce(wire::Hello& hello, const wire::WorkerLaunch& launch) {
  const Address data_address = values_.listen(launch);
  wire::WorkerHello& own = *hello.mutable_worker();
  *own.mutable_spec() = launch.spec();
  if (gpu_ != nullptr) own.mutable_spec()->mutable_capacity()->set_gpu_memory(gpu_->memory().usage().limit);
  own.mutable_program()->set_build(build_fingerprint());
  own.mutable_program()->set_run(launch.run());
  own.mutable_program()->set_path(program_invocation_name);
  own.set_data_address(data_address.text());
  own.set_supervisor(launch.supervisor());
  own.set_job(launch.job());
  for (const int cpu : affinity_of()) own.add_cpus(cpu);
}

// A worker that has joined asks the scheduler to drain it.
void WorkerLink::on_sigterm() {
  last_sigterm_ = Clock::now();
  if (control_block_.phase != supervisor::ControlBlock::Phase::serving)
    return process_.end_worker(supervisor::ControlBlock::Phase::finished, "it got SIGTERM");
  wire::Envelope envelope;
  envelope.set_retire(true);
  session_.link().send(envelope);
}

void WorkerLink::on_orders(Orders& orders) {
  std::uint64_t argument_bytes = 0;
  for (const TaskSpec& spec : orders.assigns) argument_bytes += spec.arguments.size();
  Session::Lock lock{session_};
  if (tracer_.is_on()) tracer_.on_assigned(orders);
  core_.receive(orders);
  if (orders.handed_over) exit_timer_.set(Time{});
  lock.unlock();
  if (argument_bytes >= Value::block_threshold) spill_io_.throttle_orders();
}

void WorkerLink::on_control(const wire::Control& control) {
  if (control.has_profile_ns()) return profiler_.sample_for(std::chrono::nanoseconds{control.profile_ns()});
  if (!control.folder().empty()) process_.enter_folder(control.folder(), worker_name_);
  if (!control.flush()) return;
  sampler_.flush();
  session_.link().send_heartbeat();
  flush_unfinished_line();
  if (tracer_.is_on()) {
    const Session::Lock lock{session_};
    tracer_.send();
  }
  session_.link().send(flush_reply());
}

// Called on the profiler's thread.
void WorkerLink::send_profile(std::string samples) {
  session_.loop().post([this, samples = std::move(samples)] {
    wire::Envelope envelope;
    envelope.set_profile(samples);
    session_.link().send(envelope);
  });
}

void WorkerLink::on_loss(const SchedulerLink::Loss& loss) {
  using Kind = SchedulerLink::Loss::Kind;
  process_.end_worker(loss.kind == Kind::shutdown  ? supervisor::ControlBlock::Phase::finished
                      : loss.kind == Kind::refused ? supervisor::ControlBlock::Phase::refused
                                                   : supervisor::ControlBlock::Phase::needs_restart,
                      loss.reason);
}

void WorkerLink::fill_heartbeat(wire::Heartbeat& heartbeat) {
  process_.attribute_usage(heartbeat);
  heartbeat.set_spilled_bytes(spill_io_.spilled_bytes());
  session_.transports().describe(*heartbeat.mutable_transport());
  if (gpu_ != nullptr) gpu_->fill_heartbeat(heartbeat);
  const Session::Lock lock{session_};
  running_tasks_.fill(heartbeat, core_.survey());
}

Time WorkerLink::tick(Session::Lock& lock) {
  const Time next = core_.tick(Clock::now());
  after_tick(lock);
  return next;
}

void WorkerLink::complete_report() {
  core_.complete_report();
  if (tracer_.is_on()) tracer_.send();
}

void WorkerLink::after_tick(Session::Lock& lock) {
  spill_io_.resume_measuring();
  running_tasks_.on_tick();
  sampler_.sample(Clock::now(), core_.activity());
  const std::string reason = core_.exit_reason();
  if (reason.empty()) return;
  // A thread cannot be killed, so a task that will not stop ends the process. Unlocking sends the last report.
  lock.unlock();
  if (!exit_deadline_) exit_deadline_ = Clock::now() + std::chrono::seconds{1};
  if (session_.link().connection()->backlog() == 0 || Clock::now() > *exit_deadline_)
    process_.end_worker(supervisor::ControlBlock::Phase::needs_restart, reason);
  exit_timer_.set(std::chrono::milliseconds{10});
  lock.lock();
}

}  // namespace weft::detail::worker
