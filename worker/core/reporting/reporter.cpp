#include "worker/core/reporting/reporter.hpp"

#include <algorithm>
#include <utility>

#include "common/base/check.hpp"

namespace weft::detail::worker {
namespace {

using namespace std::chrono_literals;
using Stage = LocalTask::Stage;

constexpr std::uint64_t ticks_before_reporting = 2;

// Most waits end sooner than this, and are never reported.
constexpr Duration min_reported_wait = 10ms;
// A wait for more than `max_futures_in_first_report` futures is listed in full only once it has lasted this long.
constexpr Duration min_fully_reported_wait = 1s;
constexpr std::size_t max_futures_in_first_report = 64;

// This many failures of unreported tasks are reported in full in each period. The others are only counted.
constexpr std::uint32_t max_sampled_failures = 8;
constexpr Duration failure_period = 1s;

// Less compute time than this gets a row of its own only in the first report after a tick.
constexpr Duration min_reported_compute_time = 1ms;

// The times of tiny tasks are mostly noise, and make no difference to the scheduler.
bool differ_notably(Duration measured, Duration reported) {
  if (reported == Duration::zero()) return measured != Duration::zero();
  return std::chrono::abs(measured - reported) > std::max<Duration>(reported / 4, 1ms);
}

}  // namespace

void Reporter::configure(const Orders& orders) {
  checkpointing_ |= orders.checkpointing;
  if (orders.small_limit != 0) small_limit_ = std::min<std::size_t>(orders.small_limit, small_value_limit);
}

TaskId Reporter::ensure_reported(FutureState& future) {
  while (!future.has_id()) report_task(*tasks_.unreported().front());
  const TaskId id = future.id;
  report_finished_tasks();
  return id;
}

void Reporter::report_old_tasks() {
  while (const LocalTask* oldest = tasks_.unreported().front()) {
    if (oldest->created_tick + ticks_before_reporting > context_.tick_count) return;
    ensure_reported(*oldest->future);
  }
}

void Reporter::report_task(LocalTask& task) {
  Report& report = context_.outbox.report();
  FutureState& future = *task.future;
  const bool finished = task.stage == Stage::finished;
  tasks_.mark_reported(task);
  context_.futures.assign_id(future);
  if (task.stats->function != nullptr) context_.outbox.announce(*task.stats->function);
  TaskSpec& spec = report.submits.emplace_back();
  spec.id = future.id;
  spec.function = task.stats->counts.function;
  // Scattered data has moved into its future. The scheduler keeps a copy of it, as it does of arguments.
  const bool is_data = finished && spec.function == FunctionId::scatter && future.has_value();
  if (!finished || needs_lineage(future)) spec.arguments = is_data ? future.value : task.arguments;
  if (task.stage <= Stage::ready && task.arguments.size() > client::tiny_value_limit) buffer_.add_arguments(task);
  spec.inputs = context_.futures.ensure_ids<InputIds>(task.inputs);
  spec.futures = context_.futures.ensure_ids(is_data ? future.futures() : std::span{task.futures});
  // A finished task may have given up its inputs, among which its shared parts were.
  spec.policy = task.policy && task.inputs.empty() ? with_shared_parts(task.policy, {}) : task.policy;
  spec.parent = task.parent != nullptr ? task.parent->future->id : TaskId::none;
  spec.path = task.path;
  spec.level = task.level;
  spec.hints = task.hints;
  spec.place = finished ? TaskSpec::Place::finished : TaskSpec::Place::here;

  if (finished) {
    results_due_.push_back(&task);
  } else if (task.stage >= Stage::running) {
    task.start_reported = true;
    report.started.push_back(future.id);
  }
  if (!future.is_referenced()) {
    future.held = false;
    report.releases.push_back(future.id);
  }
  context_.outbox.arm_tick();
}

// A result may contain futures of younger tasks, whose results may contain more. Those tasks join the queue, so that
// the stack stays shallow.
void Reporter::report_finished_tasks() {
  if (std::exchange(reporting_results_, true)) return;
  for (; !results_due_.empty(); results_due_.pop_front()) {
    LocalTask& task = *results_due_.front();
    // The limit must be that of `needs_lineage`, which decided whether the task kept its inputs.
    report_result(*task.future, small_value_limit);
    const client::ScopedReference reference{context_.futures, *task.future};
    tasks_.destroy(task);
  }
  reporting_results_ = false;
}

void Reporter::report_result(FutureState& future, std::size_t small_limit) {
  TaskIds inner = future.extra ? context_.futures.ensure_ids(future.futures()) : TaskIds{};
  Result& result = context_.outbox.report().results.emplace_back();
  result.id = future.id;
  result.futures = std::move(inner);
  if (future.failed()) {
    result.kind = Result::Kind::failed;
    result.failure = future.extra->failure;
  } else if (const std::size_t size = future.value.size();
             size > small_limit || future.status() == FutureState::Status::spilled) {
    result.kind = Result::Kind::stored;
    result.size = size;
    future.stored = true;
  } else {
    result.value = future.value;
  }
  context_.outbox.arm_tick();
}

void Reporter::report_started(TaskThread& thread) {
  for (LocalTask* task = thread.top; task != nullptr && !task->start_reported; task = task->below) {
    if (!task->future->has_id()) continue;
    task->start_reported = true;
    context_.outbox.report().started.push_back(task->future->id);
  }
}

bool Reporter::sample_failure() {
  if (const Time now = context_.host.now(); now >= failure_period_end_) {
    failure_period_end_ = now + failure_period;
    failures_in_period_ = 0;
  }
  return ++failures_in_period_ <= max_sampled_failures;
}

void Reporter::report_counts() {
  const bool has_ticked = std::exchange(counted_tick_, context_.tick_count) != context_.tick_count;
  const Duration min_time = has_ticked ? Duration{1} : min_reported_compute_time;
  for (auto& [id, stats] : tasks_.function_stats()) {
    const FunctionCounts& counts = stats.counts;
    if (differ_notably(stats.mean_duration, stats.reported_duration))
      stats.counts.mean_duration = stats.reported_duration = stats.mean_duration;
    else if (counts.finished + counts.failed + counts.cancelled == 0 && counts.compute_time < min_time)
      continue;
    if (stats.function != nullptr) {
      context_.outbox.announce(*stats.function);
      context_.outbox.report().task_counts.push_back(counts);
    }
    stats.counts = {id};
  }
}

void Reporter::report_waits(Time now, bool at_once) {
  const Duration delay = at_once ? Duration::zero() : min_reported_wait;
  while (!waiting_.empty() && now - waiting_.front()->since >= delay) report_wait(*waiting_.front(), false);
  while (next_deadline() <= now) report_wait(*partly_reported_.front(), true);
  if (!waiting_.empty()) context_.outbox.arm_tick();
}

Time Reporter::next_deadline() const {
  return partly_reported_.empty() ? never : partly_reported_.front()->since + min_fully_reported_wait;
}

void Reporter::report_wait(LocalTask& task, bool in_full) {
  const client::Wait* wait = task.stage == Stage::running ? task.thread->wait : nullptr;
  const bool partial = wait != nullptr && !in_full && wait->pending_count() > max_futures_in_first_report;
  task.move_to(partial ? &partly_reported_ : nullptr);
  task.wait_reported = true;

  const std::vector<FutureState*> awaited =
      wait != nullptr ? wait->pending(partial ? max_futures_in_first_report : wait->pending_count())
                      : std::vector{task.target};
  const bool may_give_up = partial || (wait != nullptr && task.thread->wait_has_deadline);
  const client::ScopedReference reference{context_.futures, *task.future};
  TaskWait row{ensure_reported(*task.future), context_.futures.ensure_ids(awaited), may_give_up};
  std::vector<TaskWait>& waits = context_.outbox.report().waits;
  waits.push_back(std::move(row));
  // Each task lower on the thread's stack waits for the one above it.
  for (LocalTask* above = &task; wait != nullptr && above->below != nullptr; above = above->below) {
    if (std::exchange(above->below->wait_reported, true)) break;
    waits.push_back({above->below->future->id, {above->future->id}, false});
  }
}

void Reporter::report_end_of_wait(LocalTask& task) {
  task.wait_reported = false;
  context_.outbox.report().waits.push_back({task.future->id, {}, false});
}

void Reporter::check_invariants() const { WEFT_CHECK(results_due_.empty()); }

}  // namespace weft::detail::worker
