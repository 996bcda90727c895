#include "launch/bootstrap/job_cluster.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "common/net/listener.hpp"
#include "launch/bootstrap/embedded_cluster.hpp"
#include "launch/config/plans.hpp"
#include "launch/slurm/backend.hpp"

namespace weft::detail {

JobCluster::JobCluster(const Config& config)
    : shares_log_with_client_{config.shares_log_with_client}, planner_{config.weft_command} {
  raise_descriptor_limit();
  launch::PoolPlan plan = planner_.add(config.settings);
  scheduler::Scheduler::Settings settings = launch::plan_scheduler(config.settings);
  settings.scheduler_file = scheduler_file_ = plan.jobs.scheduler_file;
  settings.shares_log_with_client = shares_log_with_client_;
  worker_ttl_ = settings.worker_ttl;
  scheduler_.emplace(loop_, settings, [this, on_shutdown = config.on_shutdown] {
    scheduler_ended_.set_value();
    if (on_shutdown) on_shutdown();
  });
  loop_.start_thread("weft-scheduler");
  launch::watch_for_uncaught_exceptions();
  signal_hook_.emplace([this] { launch::save_scheduler(loop_, *scheduler_); });
  try {
    start_pool(std::move(plan));
  } catch (const std::exception&) {
    stop({scheduler::RunEnding::Cause::failed, "its jobs cannot be submitted."});
    throw;
  }
}

JobCluster::~JobCluster() { stop(); }

std::string JobCluster::script(std::size_t pool) const {
  const std::lock_guard lock{mutex_};
  return pools_.at(pool).script;
}

std::size_t JobCluster::add_pool(const launch::Settings& settings) {
  const std::lock_guard lock{mutex_};
  if (stopped_) throw Error{"this cluster has ended."};
  launch::PoolPlanner planner = planner_;
  start_pool(planner.add(settings));
  planner_ = std::move(planner);
  apply_default_ranges();
  return pools_.size() - 1;
}

void JobCluster::start_pool(launch::PoolPlan plan) {
  auto backend = std::make_unique<slurm::Backend>(plan.jobs.request);
  plan.apply(backend->defaults());
  launch::ScalingPolicy& policy = plan.jobs.autoscaler.policy;
  if (worker_ttl_ < policy.suspension_timeout / scheduler::ttls_while_suspended)
    policy.suspension_timeout = scheduler::ttls_while_suspended * worker_ttl_;

  scheduler::AutoscalerStatus status{.index = pools_.size(),
                                     .pool = std::move(plan.pool),
                                     .others_may_join = plan.others_may_join,
                                     .idle_timeout = policy.idle_timeout};
  Pool& pool = pools_.emplace_back();
  pool.script = backend->script();
  pool.bridge.emplace(loop_, *scheduler_, std::move(status), shares_log_with_client_);
  pool.autoscaler.emplace(std::move(backend), *pool.bridge, plan.jobs.autoscaler);
}

void JobCluster::adapt(std::size_t pool, launch::JobRange range) {
  const std::lock_guard lock{mutex_};
  if (stopped_) throw Error{"this cluster has ended."};
  pools_.at(pool).autoscaler->adapt(range.min, range.max);
  pools_[pool].range = range;
  apply_default_ranges();
}

launch::JobRange JobCluster::default_range(launch::JobRange first) { return {0, std::max(first.max, 1)}; }

void JobCluster::apply_default_ranges() {
  const launch::JobRange range = default_range(pools_.front().range.value_or(launch::JobRange{}));
  for (Pool& pool : pools_) {
    if (&pool != &pools_.front() && !pool.range && pool.autoscaler) pool.autoscaler->adapt(range.min, range.max);
  }
}

void JobCluster::stop(const scheduler::RunEnding& ending) {
  const std::lock_guard lock{mutex_};
  if (std::exchange(stopped_, true)) return;
  // The checkpoint and the report are completed while the workers are still there.
  scheduler_->await_checkpoint();
  scheduler_->await_conclusion(ending);
  // The autoscalers stop before the scheduler, or they would replace the jobs that the shutdown ends.
  for (Pool& pool : pools_) pool.autoscaler.reset();
  loop_.post([this, ending] { scheduler_->shutdown(ending); });
  scheduler_ended_.get_future().wait_for(std::chrono::seconds{3});
  signal_hook_.reset();
  loop_.stop();
  if (ending.exit_status_is_unknown) launch::add_exit_status_later(scheduler_->report_file());
}

}  // namespace weft::detail
