#include "scheduler/cluster/batch_jobs.hpp"

#include <fmt/core.h>

#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {

// A job's supervisor may connect before Slurm has listed the job to the autoscaler. So a record is removed only when
// its job was in the previous list and is not in the new one.
void BatchJobs::set_status(AutoscalerStatus status) {
  if (status_) {
    std::set<std::string_view> listed;
    for (const AutoscalerStatus::Job& job : status.jobs) listed.insert(job.id);
    for (const AutoscalerStatus::Job& job : status_->jobs) {
      if (!listed.contains(job.id)) records_.erase(job.id);
    }
  }
  status_ = std::move(status);
}

bool BatchJobs::on_supervisor_joined(const std::string& job, Time now) {
  return status_ && record_of(job, now).retired;
}

void BatchJobs::on_worker_left(const std::string& job, std::uint64_t tasks_finished) {
  if (const auto record = records_.find(job); record != records_.end())
    record->second.finished_by_former_workers += tasks_finished;
}

void BatchJobs::retire(const std::string& job, Time now) { record_of(job, now).retired = true; }

Duration BatchJobs::observe(const std::string& job, std::uint64_t tasks_finished, bool has_tasks, Time now) {
  Job& record = records_.at(job);
  if (std::exchange(record.finished, tasks_finished) != tasks_finished || has_tasks) record.last_busy = now;
  return now - record.last_busy;
}

std::string BatchJobs::describe() const {
  constexpr std::size_t max_listed = 5;
  std::vector<std::string> listed;
  for (const AutoscalerStatus::Job& job : status_->jobs) {
    const bool has_reason = !job.reason.empty() && job.reason != "None";
    if (listed.size() < max_listed)
      listed.push_back(fmt::format("{} is {}{}", job.id, job.state, has_reason ? " (" + job.reason + ")" : ""));
  }
  // The text of a failure, which the user is shown as well, includes the obstacle.
  const std::string obstacle = status_->obstacle.empty() || has_failed() ? "" : " " + status_->obstacle;
  return fmt::format("This cluster has {}{}{}.{}", counted(status_->jobs.size(), "Slurm job"),
                     listed.empty() ? "" : ": ", joined(listed), obstacle);
}

}  // namespace weft::detail::scheduler
