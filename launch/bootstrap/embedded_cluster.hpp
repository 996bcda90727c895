#pragma once

#include <atomic>
#include <future>
#include <optional>

#include "launch/bootstrap/fatal_signal_hook.hpp"
#include "launch/bootstrap/program_ending.hpp"
#include "scheduler/scheduler.hpp"
#include "worker/supervisor/supervisor.hpp"

namespace weft::detail::launch {

/// How a client or supervisor connects to a scheduler in its own process. Silence is not treated as a failure.
[[nodiscard]] ConnectOptions embedded_scheduler_destination(const ConnectionInfo& connection_info);

/// Makes the scheduler write its report and checkpoint, and waits for that. `loop` must be running on another thread.
/// The default ending is for a FatalSignalHook's action.
void save_scheduler(EventLoop& loop, scheduler::Scheduler& scheduler,
                    const scheduler::RunEnding& ending = ending_by_signal(FatalSignalHook::signal(), "its program"));

/// A scheduler and a supervisor that run on threads of the client's process. The workers end with that process, however
/// it ends.
class EmbeddedCluster {
 public:
  /// Throws Error if the scheduler cannot start.
  EmbeddedCluster(const scheduler::Scheduler::Settings& scheduler, supervisor::Supervisor::Settings workers);
  EmbeddedCluster(const EmbeddedCluster&) = delete;
  EmbeddedCluster& operator=(const EmbeddedCluster&) = delete;
  ~EmbeddedCluster();

  [[nodiscard]] ConnectOptions destination() const;

  /// Ends the start-up. Until then, the loss of any worker shuts the cluster down, so that a client that waits for that
  /// worker gets the reason.
  void started() { starting_ = false; }

  /// Shuts the scheduler down, and waits briefly for the workers to end. Later calls do nothing.
  void stop(const scheduler::RunEnding& ending = ending_by_close());

 private:
  void save();

  EventLoop scheduler_loop_;
  EventLoop supervisor_loop_;
  std::promise<void> scheduler_ended_;
  std::promise<void> supervisor_ended_;
  std::atomic<bool> starting_{true};
  std::atomic<bool> stopped_{false};
  scheduler::Scheduler scheduler_;
  std::optional<supervisor::Supervisor> supervisor_;
  std::optional<FatalSignalHook> signal_hook_;
};

}  // namespace weft::detail::launch
