#include "launch/bootstrap/scheduler_bridge.hpp"

#include <future>
#include <utility>

#include "common/base/log.hpp"

namespace weft::detail::launch {

SchedulerBridge::SchedulerBridge(EventLoop& loop, scheduler::Scheduler& scheduler, scheduler::AutoscalerStatus initial,
                                 bool shares_log_with_client)
    : loop_{loop}, scheduler_{scheduler}, shares_log_with_client_{shares_log_with_client}, status_{std::move(initial)} {
  std::promise<void> known;
  post_status();
  loop_.post([&] { known.set_value(); });
  known.get_future().wait();
}

Demand SchedulerBridge::demand() {
  std::promise<scheduler::WorkerDemand> answer;
  loop_.post([&] { answer.set_value(scheduler_.demand(status_.index)); });
  scheduler::WorkerDemand reported = answer.get_future().get();
  Demand demand{reported.slots, reported.memory_pressure, reported.lacks_resources, {}, std::move(reported.bad_hosts)};
  for (const scheduler::WorkerDemand::Job& job : reported.jobs) {
    demand.jobs.push_back({job.id, job.workers, job.idle, job.draining, job.tasks_finished, job.holds_results,
                           job.silent, job.has_immovable_actor});
  }
  return demand;
}

void SchedulerBridge::retire(const std::string& job_id) {
  loop_.post([this, job_id] { scheduler_.retire_job(job_id); });
}

void SchedulerBridge::publish(const ScalingStatus& status) {
  status_.jobs.clear();
  for (const JobStatus& job : status.jobs) {
    const auto end = job.state == JobState::running ? std::optional{job.end.value_or(never)} : std::nullopt;
    status_.jobs.push_back({job.id, job.state_name, job.reason, job.state == JobState::suspended, end});
  }
  status_.min_jobs = status.range.min;
  status_.target = status.target;
  status_.pool.max_jobs = status.range.max;
  status_.pool.any_pending = status.any_pending;
  status_.pool.has_room = status.has_room;
  status_.obstacle = status.problem;
  status_.surplus = status.surplus;
  // A failure is cleared when a job is queued or none is needed. The next task then gets a new try, or a new failure.
  if (status.any_pending || status.target == 0) status_.pool.failure.clear();
  post_status();
}

void SchedulerBridge::warn(const std::string& message) {
  if (shares_log_with_client_) return log::warning("{}", message);
  loop_.post([this, message] { scheduler_.warn(message); });
}

void SchedulerBridge::fail(const std::string& reason) {
  log::error("{}", reason);
  // The scheduler quotes this text in the middle of a sentence, and `reason` may end with lines of a job's log.
  status_.pool.failure = reason + (reason.find('\n') != std::string::npos ? "\n" : " ") + "So no worker is on its way";
  post_status();
}

void SchedulerBridge::post_status() {
  loop_.post([this, status = status_] { scheduler_.set_autoscaler_status(status); });
}

}  // namespace weft::detail::launch
