#pragma once

#include <atomic>
#include <future>
#include <optional>

#include "launch/last_rites.hpp"
#include "scheduler/scheduler.hpp"
#include "worker/supervisor/supervisor.hpp"

namespace weft::detail {

/// For a client or supervisor, which has no reason to doubt a scheduler in its own process.
[[nodiscard]] ConnectOptions own_scheduler(const ConnectionInfo& contact);

/// Has the scheduler write its report and checkpoint, on its own running loop, and waits for that.
void save_scheduler(EventLoop& loop, Scheduler& scheduler);

/// A scheduler and a supervisor, on threads of this process. The workers end with it, however it ends.
class OwnCluster {
 public:
  /// Throws Error if the scheduler cannot start.
  OwnCluster(const Scheduler::Settings& scheduler, Supervisor::Settings workers);
  OwnCluster(const OwnCluster&) = delete;
  OwnCluster& operator=(const OwnCluster&) = delete;
  ~OwnCluster();

  [[nodiscard]] ConnectOptions destination() const;

  /// Until this is called, giving up on a worker ends the cluster, so that whoever waits for that one hears why.
  void started() { starting_ = false; }

  /// Tells every peer, and waits briefly for the workers to end. Later calls do nothing.
  void stop();

 private:
  void save(bool has_report);

  EventLoop scheduler_loop_;
  EventLoop supervisor_loop_;
  std::promise<void> scheduler_ended_;
  std::promise<void> supervisor_ended_;
  std::atomic<bool> starting_{true};
  std::atomic<bool> stopped_{false};
  Scheduler scheduler_;
  std::optional<Supervisor> supervisor_;
  std::optional<LastRites> last_rites_;
};

}  // namespace weft::detail
