#include "scheduler/core/diagnosis/wait_explainer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "scheduler/core/diagnosis/advice.hpp"

namespace weft::detail::scheduler {
namespace {

// The explanation lists at most this many pools, and for each pool at most this many kinds of worker.
constexpr std::size_t max_pools = 12;
constexpr std::size_t max_kinds = 6;

// Why a worker does not take a task, in order from the most temporary reason to the most permanent.
enum class Obstacle : std::uint8_t {
  busy,
  reserved,
  actor,
  parked,
  deadline,
  draining,
  resources,
  memory,
  gpu_memory,
  gpus,
  slots,
  name
};

// The text for each Obstacle.
constexpr std::array verdicts{"all slots are busy",
                              "enough, but other tasks hold it",
                              "enough, but an actor keeps it",
                              "starts few new tasks until its waiting tasks go on",
                              "ends before the task's duration is over",
                              "is leaving",
                              "too little of a resource",
                              "too little memory",
                              "too little GPU memory",
                              "too few GPUs",
                              "too few slots",
                              "not the worker asked for"};

bool is_kept_by_actors(const ResourceSet& needs, const WorkerState& worker) {
  ResourceSet kept;
  for (const Task* holder : worker.reserving) {
    if (holder->is_actor()) kept.reserve(holder->needs());
  }
  return !needs.fit(worker.profile.capacity, kept);
}

Obstacle obstacle_for(const Task& task, const WorkerState& worker, Time now) {
  const ResourceSet& needs = task.needs();
  const ResourceSet& has = worker.profile.capacity;
  if (!needs.allow(worker.profile.name)) return Obstacle::name;
  if (needs.gpus > has.gpus) return Obstacle::gpus;
  if (needs.cpus > has.cpus) return Obstacle::slots;
  if (needs.memory > has.memory) return Obstacle::memory;
  if (!needs.without_gpu().fit(has, {})) return Obstacle::resources;
  if (!needs.fit(has, {})) return Obstacle::gpu_memory;
  if (worker.draining || worker.suspended) return Obstacle::draining;
  if (!worker.has_time_for(needs, now)) return Obstacle::deadline;
  if (!needs.fit(has, worker.reserved) || (needs.gang != 0 && needs.cpus + worker.gang_slots > has.cpus))
    return is_kept_by_actors(needs, worker) ? Obstacle::actor : Obstacle::reserved;
  return worker.load.saturated || (task.level < level::nested && !worker.load.takes_roots) ? Obstacle::parked
                                                                                           : Obstacle::busy;
}

const char* reason_for(Obstacle least) {
  if (least == Obstacle::busy) return "every slot that would do is busy";
  if (least == Obstacle::reserved) return "other tasks hold what it takes";
  if (least == Obstacle::actor) return "actors keep what it takes, until their last handles are dropped";
  if (least == Obstacle::parked) return "the workers first finish the trees that they have begun";
  if (least == Obstacle::deadline) return "waiting for a worker that has time for its duration";
  return least == Obstacle::draining ? "the workers that would do are leaving" : "no worker has what it takes";
}

std::string describe_expected(const ResourceSet& needs, const JobPools& pools) {
  std::vector<std::string> names;
  const std::vector<std::size_t> candidates = pools.candidates(needs);
  for (const std::size_t index : candidates) {
    if (pools[index].can_grow()) names.push_back(pools[index].name);
  }
  if (names.empty() && !candidates.empty()) return "No job is being submitted for it.";
  if (pools.size() < 2 || names.empty()) return "A worker that would do is expected.";
  return fmt::format("A worker that would do is expected from pool {}.", joined(names, " or "));
}

}  // namespace

WaitGroup WaitExplainer::explain_pool(const Pool& pool) const {
  const ResourceSet& needs = pool.first_needs();
  const Task& first = *pool.ready.top();
  std::map<std::pair<Obstacle, ResourceSet>, WaitGroup::Workers> kinds;
  for (const auto& [name, worker] : workers_.by_name()) {
    const Obstacle obstacle = obstacle_for(first, *worker, now_);
    WaitGroup::Workers& kind = kinds[{obstacle, worker->profile.capacity}];
    // A member of a gang needs no idle slot.
    const char* verdict =
        needs.gang != 0 && obstacle == Obstacle::busy ? "can take one member" : verdicts.at(number(obstacle));
    if (kind.count++ == 0) kind = {1, name, worker->profile.capacity.text(), verdict};
  }
  // The group's obstacle is that of the best worker or, for a gang of N members, that of the Nth best worker.
  Obstacle least = Obstacle::name;
  std::size_t nearer = 0;
  for (auto kind = kinds.begin(); kind != kinds.end() && nearer < std::max(1U, needs.gang); ++kind) {
    nearer += kind->second.count;
    if (nearer >= needs.gang) least = kind->first.first;
  }
  const char* reason = kinds.empty() ? "there are no workers"
                       : pool.throttled && first.is_durable() && saves_.is_lagging()
                           ? "held back until earlier results are in the checkpoint"
                       : pool.throttled ? "held back until earlier results have been used, to save memory"
                       : needs.gang != 0 && least > Obstacle::draining ? "too few workers have what its gang takes"
                                                                       : reason_for(least);
  WaitGroup group{.count = pool.ready.size(),
                  .reason = reason,
                  .function = first.scattered() ? first.name() : first.function->name,
                  .needs = needs.text().empty() ? "a worker" : needs.text(),
                  .stuck = least >= Obstacle::draining,
                  .worker_expected = expected_.could_satisfy(needs)};
  for (auto kind = kinds.begin(); kind != kinds.end() && group.workers.size() < max_kinds; ++kind)
    group.workers.push_back(std::move(kind->second));
  if (!group.stuck) return group;

  group.advice = group.worker_expected           ? describe_expected(needs, expected_.capacity().job_pools)
                 : expected_.fits_no_pool(needs) ? advice::fits_no_pool
                 : needs.gang != 0               ? advice::gang_too_large
                 : least == Obstacle::slots      ? advice::too_few_slots
                 : least > Obstacle::draining && !kinds.empty() ? advice::needs_too_large
                                                                : advice::no_workers;
  if (settings_.no_workers_timeout != forever && !expected_.has_pending_job(needs)) {
    const Duration left = std::max(
        settings_.no_workers_timeout - (pool.unschedulable ? pool.unschedulable->elapsed : Duration{}), Duration{});
    group.advice += fmt::format(" Giving up in {} (--no-workers-timeout).",
                                format_duration(std::chrono::ceil<std::chrono::seconds>(left)));
  }
  if (const std::string note = expected_.note_for(needs); !note.empty()) group.advice += " " + note;
  return group;
}

std::vector<WaitGroup> WaitExplainer::explain() const {
  std::vector<const Pool*> pools;
  for (const auto& [needs, pool] : pools_.all()) {
    if (!pool.ready.empty()) pools.push_back(&pool);
  }
  std::ranges::stable_sort(pools, std::greater{}, [](const Pool* pool) {
    return std::pair{pool->unschedulable.has_value(), pool->ready.size()};
  });

  std::vector<WaitGroup> groups;
  std::uint64_t unlisted = 0;
  std::uint64_t behind_leaders = 0;  // The members of ready gangs, other than the leaders, are in the state `waiting`.
  for (const Pool* pool : pools) {
    if (pool->needs->gang != 0) behind_leaders += pool->ready.size() * (pool->needs->gang - 1);
    if (groups.size() < max_pools)
      groups.push_back(explain_pool(*pool));
    else
      unlisted += pool->ready.size();
  }
  const auto add = [&](std::uint64_t count, const char* reason) {
    if (count != 0) groups.push_back({count, reason});
  };
  add(unlisted, "ready, with other needs than those above");
  add(behind_leaders, "ready, and start together with the first member of their gang");
  const SharedStateWaits::Explanation shared = shared_state_.explain();
  groups.insert(groups.end(), shared.groups.begin(), shared.groups.end());
  // The workers' counts are older than the scheduler's own.
  const auto less = [](std::uint64_t all, std::uint64_t covered) { return all - std::min(all, covered); };
  add(less(states_.count(TaskState::waiting) - behind_leaders, shared.in_scheduler),
      settings_.checkpointing ? "waiting for inputs that other tasks have yet to make, or for the checkpoint"
                              : "waiting for inputs that other tasks have yet to make");
  add(less(workers_.load_totals().unstarted, shared.queued), "queued on a worker, for a slot or for inputs");
  add(less(workers_.load_totals().seceded, shared.parked), "started, and now seceded or waiting for other tasks");
  return groups;
}

}  // namespace weft::detail::scheduler
