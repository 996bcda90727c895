#include "launch/config/pool_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "launch/config/plans.hpp"
#include "launch/slurm/deadline.hpp"
#include "launch/slurm/job_shape.hpp"

namespace weft::detail::launch {
namespace {

constexpr auto pool_settings = std::to_array<std::string_view>(
    {"queue", "nodes", "cores", "processes", "memory", "walltime", "gres", "job-extra-directives",
     "job-directives-skip", "gpus", "device-memory-limit", "resources", "lifetime", "drain-margin", "jobs", "adapt"});

Duration work_time(const slurm::JobShape& shape, const Lifetime& lifetime) {
  if (!lifetime.length || *lifetime.length >= shape.walltime) return shape.walltime - shape.drain_margin;
  return *lifetime.length - lifetime.drain_margin.value_or(slurm::default_drain_margin(*lifetime.length));
}

}  // namespace

void PoolPlan::apply(const slurm::PartitionDefaults& defaults) {
  if (pool.worker.memory == scheduler::JobPool::unknown_memory && defaults.memory_mib != 0) {
    pool.default_memory = (defaults.memory_mib << 20) / slurm::job_shape(jobs.request).processes;
    pool.memory_per_core = defaults.mib_per_cpu << 20;
  }
  // A preemption is seen only in a listing, which must come early in the grace time.
  ScalingPolicy& policy = jobs.autoscaler.policy;
  if (defaults.grace_time != Duration::zero()) {
    policy.max_listing_interval =
        std::clamp<Duration>(defaults.grace_time / 4, std::chrono::seconds{5}, policy.max_listing_interval);
  }
}

SettingReach reach_of(const std::string& setting) {
  if (std::ranges::count(pool_settings, setting) != 0) return SettingReach::pool;
  const SettingSpec& spec = find_setting(setting, "slurm");
  const bool is_for_scheduler = spec.is_taken_by("scheduler") && !spec.is_taken_by("worker");
  return is_for_scheduler || setting == "scheduler-file" || setting == "dry-run" ? SettingReach::cluster
                                                                                 : SettingReach::inherited;
}

PoolPlan PoolPlanner::add(Settings settings) {
  const bool others_may_join = settings.given("scheduler-file") || settings.given("no-workers-timeout");
  if (first_) inherit(settings);
  PoolPlan plan{.jobs = plan_jobs(settings, weft_command_), .pool = {}, .others_may_join = others_may_join};
  const slurm::JobShape shape = slurm::job_shape(plan.jobs.request);
  plan.pool = {.name = unique_name(plan.jobs.request.queue),
               .worker = plan.jobs.worker,
               .workers_per_job = shape.processes * shape.nodes,
               .work_time = work_time(shape, plan_lifetime(settings))};
  if (shape.memory_per_worker == 0) plan.pool.memory_per_core = scheduler::JobPool::typical_memory_per_core;
  names_.push_back(plan.pool.name);
  if (!first_) {
    first_ = std::move(settings);
    scheduler_file_ = plan.jobs.scheduler_file;
  }
  return plan;
}

void PoolPlanner::inherit(Settings& settings) const {
  for (const auto& [name, value] : settings.explicit_values()) {
    if (reach_of(name) == SettingReach::cluster && first_->given(name) != value)
      settings.reject(name, "it is a setting of the whole cluster, and differs from the first pool's. Give it there.");
  }
  for (const auto& [name, value] : first_->explicit_values()) {
    if (reach_of(name) != SettingReach::pool && !settings.explicit_values().contains(name)) settings.set(name, value);
  }
  // The path is absolute, so it holds if the program has changed its folder since.
  settings.set("scheduler-file", scheduler_file_);
}

std::string PoolPlanner::unique_name(const std::string& queue) const {
  const std::string stem = queue.empty() ? "default" : queue;
  std::string name = stem;
  for (int number = 2; std::ranges::count(names_, name) != 0; ++number) name = fmt::format("{}-{}", stem, number);
  return name;
}

}  // namespace weft::detail::launch
