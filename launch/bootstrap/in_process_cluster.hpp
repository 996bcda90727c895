#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/bootstrap/fatal_signal_hook.hpp"
#include "launch/bootstrap/in_process_worker.hpp"
#include "launch/bootstrap/program_ending.hpp"
#include "scheduler/scheduler.hpp"
#include "worker/supervisor/supervisor.hpp"

namespace weft::detail::launch {

/// The message for something that one process cannot do. `fix` is a sentence without its full stop.
[[nodiscard]] std::string in_process_conflict(std::string_view conflict, std::string_view fix);

/// A local cluster whose scheduler and workers are all threads of the client's process, so that one debugger or
/// sanitizer sees every task. They still talk through sockets, and so take the same paths as in any other cluster.
///
/// Nothing here can die or fall silent by itself, so no limit on silence applies. Nothing is restarted either: the loss
/// of a worker shuts the cluster down.
class InProcessCluster {
 public:
  /// Takes the same settings as EmbeddedCluster. Throws Error if the cluster cannot start.
  InProcessCluster(const scheduler::Scheduler::Settings& scheduler, supervisor::Supervisor::Settings workers);
  InProcessCluster(const InProcessCluster&) = delete;
  InProcessCluster& operator=(const InProcessCluster&) = delete;
  ~InProcessCluster();

  [[nodiscard]] ConnectOptions destination() const;
  /// Ends the start-up, which makes no difference here.
  void started() {}

  /// Shuts the scheduler down, cancels the tasks, and waits briefly for them to return. Later calls do nothing.
  void stop(const scheduler::RunEnding& ending = ending_by_close());

 private:
  void declare_workers();
  void start_workers();
  [[nodiscard]] wire::WorkerLaunch make_launch(const supervisor::WorkerPlan& plan) const;
  void close_workers();
  void save();

  supervisor::Supervisor::Settings settings_;
  std::uint64_t key_;  // The number by which the scheduler matches the workers to `link_`.
  EventLoop loop_;
  std::promise<void> scheduler_ended_;
  std::atomic<bool> stopped_{false};
  scheduler::Scheduler scheduler_;
  std::optional<SchedulerLink> link_;  // The connection that a supervisor would have.
  std::shared_ptr<InProcessWorker::Peers> peers_;
  std::vector<InProcessWorker*> workers_;
  std::optional<FatalSignalHook> signal_hook_;
};

}  // namespace weft::detail::launch
