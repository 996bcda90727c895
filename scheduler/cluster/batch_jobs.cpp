#include "scheduler/cluster/batch_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {
namespace {

/// Raises the GPUs and named resources of `capacity` to those of `other`.
void add_offers(ResourceSet& capacity, const ResourceSet& other) {
  capacity.gpus = std::max(capacity.gpus, other.gpus);
  for (const auto& [name, amount] : other.resources)
    capacity.resources[name] = std::max(capacity.resources[name], amount);
}

}  // namespace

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
    if (const std::optional<ResourceSet>& seen = seen_[status.index]) {
      if (pool.worker.memory == JobPool::unknown_memory) pool.worker.memory = seen->memory;
      pool.worker.gpu_memory = seen->gpu_memory;
      // A site or a prologue may give workers more than the flags show. Among several pools, that would change their
      // order in the middle of a run.
      if (statuses_.size() == 1) add_offers(pool.worker, *seen);
    }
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
  std::optional<ResourceSet>& seen = seen_.at(pool);
  ResourceSet most = seen.value_or(capacity);
  most.memory = std::max(most.memory, capacity.memory);
  most.gpu_memory = std::max(most.gpu_memory, capacity.gpu_memory);
  add_offers(most, capacity);
  if (most == seen) return;
  seen = std::move(most);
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

Duration BatchJobs::idle_time(const std::string& job, Time now) const {
  const auto record = records_.find(job);
  return record == records_.end() ? Duration{} : now - record->second.last_busy;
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
  if (statuses_.size() != 1) return statuses_.empty();
  // If a job will come anyway, its first worker may show that it has more than its flags. The range is 0:0 at first.
  const AutoscalerStatus& only = statuses_.front();
  const bool job_will_come = only.min_jobs > 0 || only.pool.max_jobs == 0 || !only.jobs.empty();
  return only.others_may_join || (job_will_come && !seen_.front());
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
