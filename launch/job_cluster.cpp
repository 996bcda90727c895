#include "launch/job_cluster.hpp"

#include "common/base/log.hpp"
#include "common/net/listener.hpp"
#include "launch/own_cluster.hpp"

namespace weft::detail {

JobCluster::JobCluster(Scheduler::Settings scheduler, const JobPlan& plan, std::function<void()> ended)
    : shares_log_with_client_{plan.shares_log_with_client}, supply_{plan.worker} {
  raise_descriptor_limit();
  scheduler.scheduler_file = plan.scheduler_file;
  scheduler_.emplace(loop_, scheduler, [this, ended = std::move(ended)] {
    scheduler_ended_.set_value();
    if (ended) ended();
  });
  scheduler_->set_supply(supply_);
  loop_.start_thread("weft-scheduler");
  last_rites_.emplace([this] { save_scheduler(loop_, *scheduler_); });
  try {
    script_ = keeper_.emplace(plan.request, static_cast<slurm::Runtime&>(*this), plan.keeping).script();
  } catch (const std::exception&) {
    stop("its jobs cannot be submitted.");
    throw;
  }
}

JobCluster::~JobCluster() { stop("its program has ended."); }

void JobCluster::adapt(int least, int most) {
  const std::lock_guard lock{mutex_};
  if (!keeper_) throw Error{"this cluster has ended."};
  keeper_->adapt(least, most);
}

void JobCluster::stop(const std::string& reason) {
  const std::lock_guard lock{mutex_};
  if (std::exchange(stopped_, true)) return;
  scheduler_->await_checkpoint();  // While the workers still have the results.
  keeper_.reset();                 // First, or it would replace the jobs that the shutdown ends.
  loop_.post([this, reason] { scheduler_->shutdown(reason); });
  scheduler_ended_.get_future().wait_for(std::chrono::seconds{3});
  last_rites_.reset();
  loop_.stop();
}

slurm::Demand JobCluster::demand() {
  std::promise<Usage> answer;
  loop_.post([&] { answer.set_value(scheduler_->usage()); });
  Usage usage = answer.get_future().get();
  slurm::Demand demand{usage.slots, usage.memory_pressure, usage.lacks_resources, {}, std::move(usage.bad_hosts)};
  for (const Usage::Job& job : usage.jobs) {
    demand.jobs.push_back({job.id, job.workers, job.idle, job.draining, job.tasks_finished, job.holds_results});
  }
  return demand;
}

void JobCluster::retire(const std::string& job_id) {
  loop_.post([this, job_id] { scheduler_->retire_job(job_id); });
}

void JobCluster::publish(const slurm::Overview& overview) {
  supply_.jobs.clear();
  for (const slurm::QueueEntry& job : overview.jobs) supply_.jobs.push_back({job.id, job.state, job.reason});
  supply_.any_pending = overview.any_pending;
  supply_.obstacle = overview.obstacle;
  // Whoever wants jobs next gets a new try, or the failure anew.
  if (overview.any_pending || overview.wanted == 0) supply_.failure.clear();
  post_supply();
}

void JobCluster::warn(const std::string& message) {
  if (shares_log_with_client_) return log::warning("{}", message);
  loop_.post([this, message] { scheduler_->warn(message); });
}

void JobCluster::fail(const std::string& reason) {
  log::error("{}", reason);
  // It is quoted in the middle of a sentence, and may end with lines of a log.
  supply_.failure = reason + (reason.find('\n') != std::string::npos ? "\n" : " ") + "So no worker is on its way";
  post_supply();
}

void JobCluster::post_supply() {
  loop_.post([this, supply = supply_] { scheduler_->set_supply(supply); });
}

}  // namespace weft::detail
