#include "worker/supervisor/managed_worker.hpp"

#include <thread>
#include <utility>

namespace weft::detail::supervisor {

ManagedWorker::ManagedWorker(WorkerPlan spec, Duration start_timeout, SpillCleaner& spill_cleaner)
    : spec_{std::move(spec)}, restart_policy_{start_timeout}, spill_cleaner_{spill_cleaner} {}

ManagedWorker::~ManagedWorker() {
  if (const WorkerProcess* running = process()) spill_cleaner_.record(running->control_block());
}

WorkerProcess* ManagedWorker::process() const {
  const auto* running = std::get_if<Running>(&state_);
  return running != nullptr ? running->get() : nullptr;
}

bool ManagedWorker::can_start(Time now) const {
  return !disabled_ && std::holds_alternative<Stopped>(state_) && restart_policy_.next_start() <= now;
}

pid_t ManagedWorker::reap() {
  const WorkerProcess* running = process();
  if (running == nullptr) return 0;
  const pid_t pid = running->pid();
  spill_cleaner_.record(running->control_block());
  state_ = Stopped{};
  return pid;
}

void ManagedWorker::start_gpu_check(const gpu::Prober& prober, pid_t pid, const ProcessExit& exit) {
  std::packaged_task<gpu::Health()> probe{[prober, info = *spec_.gpu] { return prober.check({info}).front(); }};
  state_ = CheckingGpu{pid, exit, probe.get_future()};
  std::thread{std::move(probe)}.detach();  // Never joined, since a probe may hang.
}

std::optional<ManagedWorker::CheckedCrash> ManagedWorker::poll_gpu_check() {
  auto* check = std::get_if<CheckingGpu>(&state_);
  if (check == nullptr || check->health.wait_for(Duration{}) != std::future_status::ready) return std::nullopt;
  CheckedCrash crash{check->pid, std::move(check->exit), check->health.get()};
  state_ = Stopped{};
  return crash;
}

}  // namespace weft::detail::supervisor
