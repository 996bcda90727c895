#include "launch/bootstrap/job_cluster.hpp"

#include <memory>
#include <utility>

#include "common/net/listener.hpp"
#include "launch/bootstrap/embedded_cluster.hpp"
#include "launch/slurm/backend.hpp"

namespace weft::detail {

JobCluster::JobCluster(scheduler::Scheduler::Settings scheduler, const launch::JobPlan& plan,
                       std::function<void()> on_shutdown) {
  raise_descriptor_limit();
  scheduler.scheduler_file = plan.scheduler_file;
  scheduler_.emplace(loop_, scheduler, [this, on_shutdown = std::move(on_shutdown)] {
    scheduler_ended_.set_value();
    if (on_shutdown) on_shutdown();
  });
  bridge_.emplace(loop_, *scheduler_, plan.worker, plan.shares_log_with_client);
  loop_.start_thread("weft-scheduler");
  signal_hook_.emplace([this] { launch::save_scheduler(loop_, *scheduler_); });
  try {
    auto backend = std::make_unique<slurm::Backend>(plan.request);
    script_ = backend->script();
    autoscaler_.emplace(std::move(backend), *bridge_, plan.autoscaler);
  } catch (const std::exception&) {
    stop("its jobs cannot be submitted.");
    throw;
  }
}

JobCluster::~JobCluster() { stop("its program has ended."); }

void JobCluster::adapt(int min_jobs, int max_jobs) {
  const std::lock_guard lock{mutex_};
  if (!autoscaler_) throw Error{"this cluster has ended."};
  autoscaler_->adapt(min_jobs, max_jobs);
}

void JobCluster::stop(const std::string& reason) {
  const std::lock_guard lock{mutex_};
  if (std::exchange(stopped_, true)) return;
  // The checkpoint is completed while the workers still have the results.
  scheduler_->await_checkpoint();
  // The autoscaler stops before the scheduler, or it would replace the jobs that the shutdown ends.
  autoscaler_.reset();
  loop_.post([this, reason] { scheduler_->shutdown(reason); });
  scheduler_ended_.get_future().wait_for(std::chrono::seconds{3});
  signal_hook_.reset();
  loop_.stop();
}

}  // namespace weft::detail
