#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <string>

#include "launch/job_plan.hpp"
#include "launch/last_rites.hpp"
#include "launch/slurm/keeper.hpp"
#include "scheduler/scheduler.hpp"

namespace weft::detail {

/// A scheduler on a thread of this process, and a keeper of worker jobs for it on another.
class JobCluster final : private slurm::Runtime {
 public:
  /// `ended` is called, on the scheduler's thread, if it shuts down. Throws Error.
  JobCluster(Scheduler::Settings scheduler, const JobPlan& plan, std::function<void()> ended = {});
  ~JobCluster() override;

  [[nodiscard]] const ConnectionInfo& contact() const { return scheduler_->contact(); }
  [[nodiscard]] const std::string& script() const { return script_; }
  /// Throws Error once it has stopped, or for numbers that make no sense.
  void adapt(int least, int most);
  /// Cancels the jobs and shuts the scheduler down. Later calls do nothing.
  void stop(const std::string& reason);

 private:
  [[nodiscard]] slurm::Demand demand() override;
  void retire(const std::string& job_id) override;
  void publish(const slurm::Overview& overview) override;
  void warn(const std::string& message) override;
  void fail(const std::string& reason) override;
  void post_supply();

  bool shares_log_with_client_;
  EventLoop loop_;
  std::promise<void> scheduler_ended_;
  std::optional<Scheduler> scheduler_;
  Supply supply_;  // The keeper's thread has it.
  std::string script_;
  std::mutex mutex_;
  bool stopped_ = false;
  std::optional<slurm::JobKeeper> keeper_;
  std::optional<LastRites> last_rites_;
};

}  // namespace weft::detail
