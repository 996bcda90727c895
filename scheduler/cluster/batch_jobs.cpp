#include "scheduler/cluster/batch_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {

// A job's supervisor may connect before Slurm has listed the job to the autoscaler. So a record is removed only when
// its job was in the previous list and is not in the new one.
void BatchJobs::set_status(AutoscalerStatus status) {
  const std::size_t pool = status.index;
  if (pool == statuses_.size()) {
    statuses_.emplace_back();
    seen_.emplace_back();
  }
  const AutoscalerStatus previous = std::exchange(statuses_.at(pool), std::move(status));
  for (const AutoscalerStatus::Job& job : previous.jobs) listed_.erase(job.id);
  const std::vector<AutoscalerStatus::Job>& jobs = statuses_[pool].jobs;
  for (std::size_t i = 0; i < jobs.size(); ++i) listed_[jobs[i].id] = {pool, i};
  for (const AutoscalerStatus::Job& job : previous.jobs) {
    if (!listed_.contains(job.id)) records_.erase(job.id);
  }
  rebuild_pools();
}

void BatchJobs::rebuild_pools() {
  std::vector<JobPool> pools;
  for (const AutoscalerStatus& status : statuses_) {
    JobPool& pool = pools.emplace_back(status.pool);
    const SeenMemory& seen = seen_[status.index];
    if (pool.worker.memory == JobPool::unknown_memory && seen.host != 0) pool.worker.memory = seen.host;
    pool.worker.gpu_memory = seen.gpu;
    pool.failure = about_pool(pool, pool.failure);
  }
  pools_ = JobPools{std::move(pools)};
  changed_ = true;
}

bool BatchJobs::on_supervisor_joined(const std::string& job, Time now) {
  return has_autoscaler() && record_of(job, now).retired;
}

void BatchJobs::on_worker_left(const std::string& job, std::uint64_t tasks_finished) {
  if (const auto record = records_.find(job); record != records_.end())
    record->second.finished_by_former_workers += tasks_finished;
}

void BatchJobs::retire(const std::string& job, Time now) { record_of(job, now).retired = true; }

// Tasks that began and ended between two samples show only in the count. They are taken to have needed the job, unless
// the sample shows it doing another pool's work.
Duration BatchJobs::observe(const std::string& job, std::uint64_t tasks_finished, Work work, Time now) {
  Job& record = records_.at(job);
  const bool finished_more = std::exchange(record.finished, tasks_finished) != tasks_finished;
  if (work == Work::needed || (finished_more && work == Work::none)) record.last_busy = now;
  return now - record.last_busy;
}

void BatchJobs::observe_worker(std::size_t pool, const ResourceSet& capacity) {
  SeenMemory& seen = seen_.at(pool);
  if (capacity.memory <= seen.host && capacity.gpu_memory <= seen.gpu) return;
  seen = {std::max(seen.host, capacity.memory), std::max(seen.gpu, capacity.gpu_memory)};
  rebuild_pools();
}

std::optional<std::size_t> BatchJobs::pool_of(const std::string& job) const {
  const auto found = listed_.find(job);
  return found == listed_.end() ? std::nullopt : std::optional{found->second.first};
}

const AutoscalerStatus::Job* BatchJobs::find(const std::string& job) const {
  const auto found = listed_.find(job);
  return found == listed_.end() ? nullptr : &statuses_[found->second.first].jobs[found->second.second];
}

bool BatchJobs::is_suspended(const std::string& job) const {
  const AutoscalerStatus::Job* listed = find(job);
  return listed != nullptr && listed->suspended;
}

bool BatchJobs::any_pending() const { return std::ranges::any_of(pools_.all(), &JobPool::any_pending); }

bool BatchJobs::has_failed() const {
  return !any_pending() && std::ranges::any_of(pools_.all(), [](const JobPool& pool) { return !pool.failure.empty(); });
}

bool BatchJobs::others_may_join() const {
  return statuses_.empty() || (statuses_.size() == 1 && statuses_.front().others_may_join);
}

const ResourceSet& BatchJobs::best_worker() const {
  return std::ranges::max_element(pools_.all(), {}, [](const JobPool& pool) { return pool.worker.gpus; })->worker;
}

std::string BatchJobs::about_pool(const JobPool& pool, const std::string& text) const {
  return statuses_.size() == 1 || text.empty() ? text : fmt::format("in pool {}, {}", pool.name, text);
}

std::string BatchJobs::describe_failures() const {
  std::vector<std::string> texts;
  for (const JobPool& pool : pools_.all()) {
    if (!pool.failure.empty()) texts.push_back(pool.failure);
  }
  return joined(texts, "; ");
}

// The text of a failure, which the user is shown as well, includes its pool's obstacle.
std::string BatchJobs::describe_obstacles() const {
  std::vector<std::string> texts;
  for (const AutoscalerStatus& status : statuses_) {
    if (!status.obstacle.empty() && status.pool.failure.empty())
      texts.push_back(about_pool(status.pool, status.obstacle));
  }
  return joined(texts, " ");
}

std::string BatchJobs::describe() const {
  constexpr std::size_t max_listed = 5;
  std::vector<std::string> listed;
  for (const AutoscalerStatus& status : statuses_) {
    const std::string pool = statuses_.size() == 1 ? "" : " of pool " + status.pool.name;
    for (const AutoscalerStatus::Job& job : status.jobs) {
      const bool has_reason = !job.reason.empty() && job.reason != "None";
      if (listed.size() < max_listed)
        listed.push_back(
            fmt::format("{}{} is {}{}", job.id, pool, job.state, has_reason ? " (" + job.reason + ")" : ""));
    }
  }
  const std::string obstacles = describe_obstacles();
  return fmt::format("This cluster has {}{}{}.{}{}", counted(listed_.size(), "Slurm job"), listed.empty() ? "" : ": ",
                     joined(listed), obstacles.empty() ? "" : " ", obstacles);
}

}  // namespace weft::detail::scheduler
