#include "scheduler/core/diagnosis/unschedulable_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "scheduler/core/diagnosis/advice.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr Duration warning_delay = std::chrono::seconds{10};
// `Client::run` names a worker that was present a moment ago, so its task waits only as long as a restart takes.
constexpr Duration named_worker_timeout = std::chrono::seconds{5};
// A longer gap between ticks means that the scheduler was stopped, and no worker could have joined in that time.
constexpr Duration max_counted_tick = std::chrono::seconds{1};

}  // namespace

UnschedulableWatch::UnschedulableWatch(const CoreSettings& settings, const Time& now, PassBudget& budget,
                                       Outbox& outbox, const WorkerSet& workers, const ExpectedWorkers& expected,
                                       ReadyPools& pools, TaskTransitions& transitions)
    : settings_{settings},
      now_{now},
      budget_{budget},
      outbox_{outbox},
      workers_{workers},
      expected_{expected},
      pools_{pools},
      transitions_{transitions} {}

void UnschedulableWatch::on_unschedulable(Pool& pool) {
  if (pool.ready.empty()) return;
  if (!pool.unschedulable) pool.unschedulable = Pool::Unschedulable{};
  if (!pool.unschedulable->failure_reason.empty()) return fail_pool(pool, pool.unschedulable->failure_reason);
  if (expected_.capacity().others_may_join || expected_.could_satisfy(pool.first_needs())) return;
  if (expected_.could_satisfy(*pool.needs) && set_first_task_apart(pool)) return;
  fail_pool(pool, expected_.capacity().job_pools.size() != 0 ? "it fits no pool of Slurm jobs"
                  : pool.needs->gang == 0                    ? "no worker that could take it will join"
                                                             : "its gang does not fit, and no more workers will join");
}

void UnschedulableWatch::on_expected_capacity_changed() {
  for (auto& [needs, pool] : pools_.all()) {
    if (pool.unschedulable) pools_.mark_due(pool);
  }
}

void UnschedulableWatch::give_up(const std::string& reason) {
  for (auto& [needs, pool] : pools_.all()) {
    if (pool.unschedulable) fail_pool(pool, reason);
  }
}

void UnschedulableWatch::tick() {
  const Duration elapsed = std::min<Duration>(now_ - last_tick_.value_or(now_), max_counted_tick);
  last_tick_ = now_;
  for (auto& [needs, pool] : pools_.all()) {
    if (pool.unschedulable && !pool.ready.empty()) advance_timer(pool, elapsed);
  }
}

void UnschedulableWatch::advance_timer(Pool& pool, Duration elapsed) {
  const ResourceSet& needs = pool.first_needs();
  Pool::Unschedulable& timer = *pool.unschedulable;
  if (std::string failure = expected_.job_failure(needs); !failure.empty()) {
    if (!expected_.job_failure(*pool.needs).empty() || !set_first_task_apart(pool)) fail_pool(pool, std::move(failure));
    return;
  }
  const bool job_is_queued = expected_.has_pending_job(needs);
  timer.elapsed += elapsed;
  if (job_is_queued) timer.elapsed = std::min(timer.elapsed, warning_delay);
  const bool is_client_run = needs.cpus == 0 && !pool.ready.top()->is_data;
  const Duration timeout = is_client_run ? named_worker_timeout : settings_.no_workers_timeout;
  if (timer.elapsed >= timeout && (!job_is_queued || is_client_run)) {
    fail_pool(pool, fmt::format(
                        "{} joined within {}",
                        needs.gang == 0 ? "no worker that could take it" : "its gang does not fit, and too few workers",
                        format_duration(timeout)));
  } else if (timer.elapsed >= warning_delay && !std::exchange(timer.warned, true)) {
    outbox_.warn(fmt::format("{} such as {} cannot start yet. {} {}", counted(pool.ready.size(), "task"),
                             pool.ready.top()->function->name, describe_shortage(needs),
                             job_is_queued
                                 ? "Waiting for Slurm."
                                 : "Giving up after " + format_duration(timeout) + " (--no-workers-timeout)."));
  }
}

// A verdict on the first task of a size class says nothing about the others, which may need less. Returns whether the
// task has been moved to the pool of its exact needs, where the next pass judges it.
bool UnschedulableWatch::set_first_task_apart(Pool& pool) {
  if (!pool.ready.top()->in_size_class || *pool.needs == pool.first_needs()) return false;
  pools_.move_to_exact_pool(*pool.ready.top());
  pools_.mark_due(pool);
  budget_.request_pass();
  return true;
}

// Fails as many tasks as the budget allows. The reason stays with the pool until all its tasks have failed.
void UnschedulableWatch::fail_pool(Pool& pool, std::string reason) {
  if (pool.ready.empty()) return;
  const ResourceSet& needs = *pool.needs;
  const bool lacks_slots = std::ranges::all_of(
      workers_.by_name(), [&](const auto& worker) { return worker.second->profile.capacity.cpus < needs.cpus; });
  const char* fix = expected_.fits_no_pool(pool.first_needs())           ? advice::fits_no_pool
                    : !expected_.job_failure(pool.first_needs()).empty() ? advice::job_failed
                    : workers_.empty()                                   ? advice::no_workers
                    : lacks_slots                                        ? advice::too_few_slots
                    : needs.gang != 0                                    ? advice::gang_too_large
                                                                         : advice::needs_too_large;
  std::map<std::pair<const FunctionRecord*, ResourceSet>, FailurePtr> failures;
  for (Task* task = pool.ready.top(); task != nullptr && budget_.take_step(); task = pool.ready.top()) {
    FailurePtr& failure = failures[{task->function, task->needs()}];
    if (!failure)
      failure = make_failure(Failure::Kind::unschedulable, fmt::format("{} cannot start: {}. {} {}", task->name(),
                                                                       reason, describe_shortage(task->needs()), fix));
    transitions_.fail(*task, failure);
  }
  pool.unschedulable = Pool::Unschedulable{.failure_reason = pool.ready.empty() ? "" : std::move(reason)};
  pools_.mark_due(pool);
  if (!pool.ready.empty()) budget_.request_pass();
}

std::string UnschedulableWatch::describe_shortage(const ResourceSet& needs) const {
  constexpr std::size_t max_groups = 5;
  constexpr std::ptrdiff_t max_names = 40;
  const WorkerSet::NamesByCapacity& groups = workers_.by_capacity();
  std::vector<std::string> lines;
  for (auto group = groups.rbegin(); group != groups.rend() && lines.size() < max_groups; ++group) {
    const auto& [capacity, all] = *group;
    const std::vector<std::string> names{all.begin(), std::ranges::next(all.begin(), max_names, all.end())};
    lines.push_back(fmt::format("{} {} {}{}", shortened(joined(names), 80), names.size() == 1 ? "has" : "have",
                                capacity.text(), needs.gpus > 0 && capacity.gpus == 0 ? " and no GPU" : ""));
  }
  const std::string asked = needs.text();
  const std::string note = expected_.note_for(needs);
  return fmt::format("It needs {}; {}.{}{}", asked.empty() ? "a worker" : asked,
                     lines.empty() ? "there are no workers" : "of the workers, " + joined(lines, "; "),
                     note.empty() ? "" : " ", note);
}

}  // namespace weft::detail::scheduler
