#include "scheduler/status/run_progress.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail::scheduler {
namespace {

using Roots = RunProgress::Roots;

// A worker does not report changes of about a millisecond in the time for which tasks keep a thread.
constexpr Duration min_reliable_run_time = std::chrono::milliseconds{2};
constexpr double min_cost = 1e-7;

bool has_code(FunctionId id) { return id != FunctionId::scatter && id != FunctionId::primitive && !is_join(id); }

Roots roots_of(const FunctionRecord& function) {
  return {function.roots_ended - function.roots_cancelled, function.roots_pending, function.roots_cancelled};
}

dashboard::RateEstimator::Counts counts_of(const FunctionRecord& function) {
  return {function.finished + function.failed, function.pending};
}

double fraction_done(const Roots& counts) {
  const std::uint64_t total = counts.done + counts.pending + counts.cancelled;
  return total == 0 ? 1 : static_cast<double>(counts.done) / static_cast<double>(total);
}

// The time for which a task keeps its thread includes its children, and its compute time does not.
double recent_cost(const FunctionRecord& function) {
  if (function.mean_run_time >= min_reliable_run_time) return to_seconds(function.mean_run_time);
  const std::uint64_t ended = std::max<std::uint64_t>(1, function.finished + function.failed);
  return std::max(min_cost, function.ended_seconds / static_cast<double>(ended));
}

}  // namespace

void RunProgress::begin_run(const Functions& functions, Time now) {
  observe(functions, 0, now);
  for (auto& [id, function] : functions_) {
    function.before_run = roots_of(functions.at(id));
    function.computed_in_run = 0;
    function.work = 0;
    function.has_nested_in_run = false;
  }
  estimator_ = dashboard::TimeLeftEstimator{now};
}

void RunProgress::observe(const Functions& functions, std::uint64_t running, Time now) {
  bool has_nested = false;
  is_idle_ = true;
  for (const auto& [id, record] : functions) {
    const auto [entry, is_new] = functions_.try_emplace(id, observed_at_);
    Function& function = entry->second;
    if (is_new) function.rate.observe(observed_at_, {});  // The function had no tasks at the last observation.
    function.rate.observe(now, counts_of(record));
    if (id == FunctionId::primitive) continue;
    if (id != FunctionId::scatter) has_nested |= observe_nested(record, function);
    is_idle_ &= record.pending == 0;
  }
  for (const auto& [id, record] : functions) {
    Function& function = functions_.at(id);
    function.may_get_nested &= !is_idle_;
    function.may_have_children = record.roots_pending != 0 && (function.may_have_children || has_nested);
    observe_roots(record, function, running, now);
  }
  observe_run(functions, running, now);
  observed_at_ = now;
}

bool RunProgress::observe_nested(const FunctionRecord& record, Function& function) {
  const std::uint64_t ended =
      record.finished + record.failed + record.cancelled - (record.roots_ended - record.roots_reused);
  const bool has_ended_more = std::exchange(function.nested_ended, ended) != ended;
  const bool is_active = has_ended_more || record.pending != record.roots_pending;
  function.has_nested_in_run |= is_active;
  function.may_get_nested |= is_active;
  return is_active;
}

void RunProgress::observe_roots(const FunctionRecord& record, Function& function, std::uint64_t running, Time now) {
  const std::uint64_t computed = roots_of(record).done - record.roots_reused;
  const std::uint64_t added = computed - std::exchange(function.computed, computed);
  function.computed_in_run += added;
  function.work += static_cast<double>(added) * recent_cost(record);
  function.estimator.observe(now, {.tasks_done = computed,
                                   .tasks_left = record.roots_pending,
                                   .work_done = static_cast<double>(computed),
                                   .work_left = static_cast<double>(record.roots_pending),
                                   .running = running,
                                   .task_time = from_seconds(function.cost()),
                                   .is_nested = function.may_have_children});
}

void RunProgress::observe_run(const Functions& functions, std::uint64_t running, Time now) {
  dashboard::TimeLeftEstimator::Observation run{.running = running};
  bool knows_costs = true;
  double done_work = 0;  // Unlike that of `run`, this includes reused results.
  double cancelled_work = 0;
  roots_ = {};
  for (const auto& [id, record] : functions) {
    if (!has_code(id)) continue;
    const Function& function = functions_.at(id);
    const std::uint64_t done = roots_of(record).done - function.before_run.done;
    const std::uint64_t cancelled = record.roots_cancelled - function.before_run.cancelled;
    roots_ = {roots_.done + done, roots_.pending + record.roots_pending, roots_.cancelled + cancelled};
    done_work += static_cast<double>(done) * function.cost();
    cancelled_work += static_cast<double>(cancelled) * function.cost();
    run.tasks_done += function.computed_in_run;
    run.work_done += function.work;
    if (record.roots_pending == 0) continue;
    knows_costs &= function.computed_in_run != 0;
    run.tasks_left += record.roots_pending;
    run.work_left += static_cast<double>(record.roots_pending) * function.cost();
    run.task_time = std::max(run.task_time, from_seconds(function.cost()));
    run.is_nested |= function.may_have_children;
  }
  estimator_.observe(now, run);
  work_fraction_.reset();
  if (knows_costs && done_work > 0) work_fraction_ = done_work / (done_work + run.work_left + cancelled_work);
}

RunProgress::Estimate RunProgress::of_run() const {
  if (is_idle_) return roots_.done + roots_.cancelled != 0 ? Estimate{fraction_done(roots_)} : Estimate{};
  const std::optional<double> time_left = work_fraction_ ? estimator_.time_left() : std::nullopt;
  return time_left ? Estimate{work_fraction_, time_left} : Estimate{};
}

RunProgress::Estimate RunProgress::of_function(const FunctionRecord& record) const {
  const Function& function = functions_.at(record.id);
  Roots roots = roots_of(record);
  // A function that the latest run has not used keeps what earlier ones did.
  const Roots in_run{roots.done - function.before_run.done, roots.pending,
                     roots.cancelled - function.before_run.cancelled};
  if (in_run.done + in_run.pending + in_run.cancelled != 0) roots = in_run;
  if (roots.pending != 0) {
    // The roots that are done say little while most of the work may be in those that have begun.
    const std::optional<double> time_left = function.estimator.time_left();
    return time_left || !function.may_have_children ? Estimate{fraction_done(roots), time_left} : Estimate{};
  }
  if (function.may_get_nested) return {};
  if (roots.done + roots.cancelled != 0) return {fraction_done(roots)};
  // Nobody knows how many tasks the cancelled roots would have submitted.
  if (function.has_nested_in_run && roots_.cancelled != 0) return {};
  return {fraction_done({record.finished + record.failed, 0, record.cancelled})};
}

double RunProgress::rate(const FunctionRecord& function) const {
  return functions_.at(function.id).rate.rate(observed_at_, counts_of(function));
}

}  // namespace weft::detail::scheduler
