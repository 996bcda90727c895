// The part of SchedulerCore that turns a wait which cannot end into an error.

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

constexpr Duration patience_before_warning = 10s;
// `Client::run` names a worker that was just there. It waits only for that one to be restarted.
constexpr Duration patience_for_one_worker = 5s;
constexpr Duration age_of_suspect_waits = 500ms;
// Each tick searches part of the waits for cycles. If one of them alone leads further than that, all are searched a
// while later, which may take a hundredth of the scheduler's time.
constexpr Duration patience_before_whole_search = 30s;
constexpr Duration pause_per_search_step = 50us;

}  // namespace

void SchedulerCore::tick(Time now) {
  now_ = now;
  // A long gap means that this process was stopped, which is nobody's time to join.
  watch_starved_pools(std::min<Duration>(now - last_tick_.value_or(now), 1s));
  last_tick_ = now;
  if (!blockages_.empty()) break_deadlocks();
  catch_up();
  expire_readers();
  deny_relief();
  for (auto& [needs, pool] : pools_.all()) {
    if (needs.gang != 0) pools_.reopen(pool);
  }
  pools_.drop_empty();
  for (Peer& worker : workforce_.leaving()) begin_handover(worker);
}

void SchedulerCore::set_outlook(Outlook outlook) {
  outlook_ = std::move(outlook);
  for (auto& [needs, pool] : pools_.all()) {
    if (pool.famine) pools_.mark_due(pool);
  }
}

void SchedulerCore::expect_worker(const std::string& name, std::optional<ResourceSet> capacity) {
  if (capacity)
    expected_[name] = std::move(*capacity);
  else
    expected_.erase(name);
}

bool SchedulerCore::expected_worker_fits(const ResourceSet& needs) const {
  if (outlook_.job_worker && needs.fit(*outlook_.job_worker, {})) return true;
  const std::size_t wanted = std::max(1U, needs.gang);
  std::size_t count = 0;
  for (auto worker = expected_.begin(); worker != expected_.end() && count < wanted; ++worker)
    count += needs.allow(worker->first) && needs.fit(worker->second, {});
  return count > 0 && workforce_.has_able(needs, wanted - count);
}

void SchedulerCore::starve(Pool& pool) {
  if (!pool.famine) pool.famine.emplace();
  if (!pool.famine->verdict.empty()) return fail_pool(pool, pool.famine->verdict);
  if (!outlook_.can_grow && !expected_worker_fits(*pool.needs))
    fail_pool(pool, pool.needs->gang == 0 ? "no worker that could take it will join"
                                          : "its gang does not fit, and no more workers will join");
}

void SchedulerCore::give_up_on_workers(const std::string& reason) {
  for (auto& [needs, pool] : pools_.all()) {
    if (pool.famine) fail_pool(pool, reason);
  }
}

void SchedulerCore::watch_starved_pools(Duration elapsed) {
  for (auto& [needs, pool] : pools_.all()) {
    if (!pool.famine || pool.ready.empty()) continue;
    Pool::Famine& famine = *pool.famine;
    const bool queued = outlook_.jobs_pending && expected_worker_fits(needs);
    famine.length += elapsed;
    if (queued) famine.length = std::min(famine.length, patience_before_warning);
    const bool for_run = needs.cpus == 0 && !pool.ready.top()->scattered();
    const Duration limit = for_run ? patience_for_one_worker : settings_.no_workers_timeout;
    if (famine.length >= limit && (!queued || for_run)) {
      fail_pool(pool, fmt::format("{} joined within {}",
                                  needs.gang == 0 ? "no worker that could take it"
                                                  : "its gang does not fit, and too few workers",
                                  format_duration(limit)));
    } else if (famine.length >= patience_before_warning && !std::exchange(famine.warned, true)) {
      warn(fmt::format(
          "{} such as {} cannot start yet. {} {}", counted(pool.ready.size(), "task"), pool.ready.top()->function->name,
          describe_shortage(needs),
          queued ? "Waiting for Slurm." : "Giving up after " + format_duration(limit) + " (--no-workers-timeout)."));
    }
  }
}

void SchedulerCore::fail_pool(Pool& pool, std::string why) {
  const ResourceSet& needs = *pool.needs;
  const std::string shortage = describe_shortage(needs);
  const bool lacks_slots = std::ranges::all_of(
      workers(), [&](const auto& worker) { return worker.second->profile.capacity.cpus < needs.cpus; });
  const char* fix = workers().empty() ? "Start workers, or see in their logs why they do not join."
                    : lacks_slots     ? advice_for_slots
                    : needs.gang != 0 ? "Make the gang smaller, or start more workers."
                                      : "Ask for less in the task's options, or start a worker that has it.";
  std::map<const FunctionRecord*, FailurePtr> failures;
  for (Task* task = pool.ready.top(); task != nullptr && take_step(); task = pool.ready.top()) {
    FailurePtr& failure = failures[task->function];
    if (!failure)
      failure = make_failure(Failure::Kind::unschedulable,
                             fmt::format("{} cannot start: {}. {} {}", task->label(), why, shortage, fix));
    fail(*task, failure);
  }
  pool.famine = Pool::Famine{.verdict = pool.ready.empty() ? "" : std::move(why)};
  pools_.mark_due(pool);
  pass_due_ |= !pool.ready.empty();
}

std::string SchedulerCore::describe_shortage(const ResourceSet& needs) const {
  constexpr std::size_t max_kinds = 5;
  constexpr std::ptrdiff_t max_names = 40;
  const Workforce::Kinds& kinds = workforce_.kinds();
  std::vector<std::string> lines;
  for (auto kind = kinds.rbegin(); kind != kinds.rend() && lines.size() < max_kinds; ++kind) {
    const auto& [capacity, all] = *kind;
    const std::vector<std::string> names{all.begin(), std::ranges::next(all.begin(), max_names, all.end())};
    lines.push_back(fmt::format("{} {} {}{}", shortened(joined(names), 80), names.size() == 1 ? "has" : "have",
                                capacity.text(), needs.gpus > 0 && capacity.gpus == 0 ? " and no GPU" : ""));
  }
  const std::string asked = needs.text();
  return fmt::format("It needs {}; {}.{}{}", asked.empty() ? "a worker" : asked,
                     lines.empty() ? "there are no workers" : "of the workers, " + joined(lines, "; "),
                     outlook_.note.empty() ? "" : " ", outlook_.note);
}

void SchedulerCore::break_deadlocks() {
  const auto help_is_coming = [&](const ResourceSet& needs) {
    if (outlook_.jobs_pending && outlook_.job_worker && needs.fit(*outlook_.job_worker, {})) return true;
    return std::ranges::any_of(
        expected_, [&](const auto& worker) { return needs.allow(worker.first) && needs.fit(worker.second, {}); });
  };
  const bool whole = now_ >= next_whole_search_;
  const Deadlocks found =
      find_deadlocks({tasks_, blockages_, workers(), help_is_coming,
                      [this](const Task& task) { return runner_for(task); }, now_ - age_of_suspect_waits},
                     whole ? TaskId::none : next_searched_, whole ? SIZE_MAX : 2 * settings_.steps_per_pass);
  for (const Deadlocks::Cycle& cycle : found.cycles)
    cancel(*cycle.victim, make_failure(Failure::Kind::unschedulable, cycle.story));
  next_searched_ = found.next;
  if (whole) {
    whole_search_pause_ = pause_per_search_step * found.steps;
    next_whole_search_ = never;
  } else if (found.cut_short && next_whole_search_ == never) {
    next_whole_search_ = now_ + std::max(patience_before_whole_search, whole_search_pause_);
  }
}

}  // namespace weft::detail
