// The part of Supervisor that tells a task's bug from a broken GPU, and keeps broken GPUs out.

#include <fmt/core.h>
#include <wire.pb.h>

#include <algorithm>

#include "common/base/log.hpp"
#include "common/net/address.hpp"
#include "worker/supervisor/supervisor.hpp"

namespace weft::detail::supervisor {

void describe_card(const gpu::GpuInfo& gpu, wire::Gpu& out) {
  out.set_uuid(gpu.uuid);
  out.set_pci_bus_id(gpu.pci_bus_id);
  out.set_name(gpu.name);
}

// Any crash counts, since many programs abort at a CUDA error. The thread is detached, as a probe may hang.
void Supervisor::open_inquest(Seat& seat, pid_t pid, const WorkerProcess::Ending& ending) {
  std::packaged_task<gpu::Health()> probe{
      [prober = settings_.prober, gpu = *seat.plan.gpu] { return prober.check({gpu}).front(); }};
  seat.inquest = Inquest{pid, ending, probe.get_future()};
  std::thread{std::move(probe)}.detach();
  watch_timer_.set(Time{});
}

void Supervisor::close_inquest(Seat& seat) {
  Inquest inquest = *std::exchange(seat.inquest, std::nullopt);
  const gpu::Health health = inquest.health.get();
  WorkerExit& exit = inquest.ending.exit;
  if (health.status != gpu::HealthStatus::faulty) {
    if (health.status == gpu::HealthStatus::healthy && inquest.ending.lost_card && !exit.suspects.empty())
      exit.how += ". The GPU passed a health check afterwards, so the fault is the task's own";
    return bury(seat, inquest.pid, inquest.ending);
  }

  const gpu::Quarantine& quarantine = settings_.quarantined.emplace_back(
      gpu::Quarantine{environment_variable("SLURMD_NODENAME").value_or(host_name()), *seat.plan.gpu,
                      fmt::format("{} (before that, its worker {})", health.reason, exit.how)});
  log::warning("{}", quarantine.report());
  send_quarantine(quarantine);
  send_worker_exit(seat, inquest.pid, {WorkerExit::Cause::outside, "ended, as its GPU is broken"});
  const std::string failure =
      fmt::format("giving up on worker {}, whose GPU {} is quarantined.", seat.plan.name, quarantine.gpu.uuid);
  seat.closed = true;
  log::error("{}", failure);
  send_closure(seat, failure);
  if (handlers_.seat_lost) handlers_.seat_lost(failure);
  // One rank's exit would make mpirun end them all, good GPUs included.
  if (settings_.ends_with_scheduler) return;
  if (std::ranges::all_of(seats_, &Seat::closed)) return wind_down(failure, {});
  // Its CPU workers would keep a job alive that was asked for because of its GPUs.
  if (!settings_.job.empty() &&
      std::ranges::none_of(seats_, [](const Seat& each) { return each.plan.gpu && !each.closed; })) {
    failure_ = failure;
    drain("its last GPU is quarantined", settings_.drain_limit);
  }
}

void Supervisor::send_quarantine(const gpu::Quarantine& quarantine) {
  if (!connected_) return;
  wire::Envelope envelope;
  describe_card(quarantine.gpu, *envelope.mutable_quarantine()->mutable_gpu());
  envelope.mutable_quarantine()->set_reason(quarantine.reason);
  envelope.mutable_quarantine()->set_report(quarantine.report());
  link_->send(envelope);
}

}  // namespace weft::detail::supervisor
