#pragma once

#include <string>

#include "launch/autoscaler/managed_cluster.hpp"
#include "scheduler/scheduler.hpp"

namespace weft::detail::launch {

/// Presents a scheduler to the autoscaler of one pool. It translates each call, and posts it to the scheduler's loop.
class SchedulerBridge final : public ManagedCluster {
 public:
  /// Returns once the scheduler knows the pool that `initial` describes. `loop` must be running on another thread. If
  /// the client writes to this process's log, warnings are only logged; otherwise they are sent to clients too.
  SchedulerBridge(EventLoop& loop, scheduler::Scheduler& scheduler, scheduler::AutoscalerStatus initial,
                  bool shares_log_with_client);

  [[nodiscard]] Demand demand() override;
  void retire(const std::string& job_id) override;
  void publish(const ScalingStatus& status) override;
  void warn(const std::string& message) override;
  void fail(const std::string& reason) override;

 private:
  void post_status();

  EventLoop& loop_;
  scheduler::Scheduler& scheduler_;
  bool shares_log_with_client_;
  scheduler::AutoscalerStatus status_;  ///< What the scheduler was last told. Only the autoscaler's thread uses it.
};

}  // namespace weft::detail::launch
