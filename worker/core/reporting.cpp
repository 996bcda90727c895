// The part of WorkerCore that tells the scheduler what happens here.

#include <algorithm>

#include "worker/core/worker_core.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A worker asks for enough tasks to last this long, which covers the scheduler's answer.
constexpr Duration queued_work = 2ms;
constexpr std::int64_t max_queued_per_slot = 4096;

// Most waits end sooner than this, and are never reported.
constexpr Duration notable_wait = 10ms;
// Listing a great many futures is put off until a wait has lasted this long.
constexpr Duration long_wait = 1s;
constexpr std::size_t few_futures = 64;

// Counts that only people read are brought up to date this often.
constexpr std::uint64_t ticks_between_counts = 100;
constexpr std::uint32_t ticks_before_returning_roots = 10;

// So many failures of unreported tasks are reported in full. The rest shrink to a count like any other tiny task.
constexpr std::uint32_t public_failures_per_period = 8;
constexpr Duration failure_period = 1s;

}  // namespace

// Everything older is reported first, which brings the task's parent and the recipes of its inputs along.
TaskId WorkerCore::name(Cell& cell) {
  while (!cell.named()) report_job(*unreported_.front());
  const TaskId id = cell.id;
  report_finished_jobs();
  return id;
}

void WorkerCore::report_job(Job& job) {
  Cell& cell = *job.cell;
  const bool finished = job.stage == Job::Stage::finished;
  unreported_.erase(job);
  give_id(cell);
  if (job.routine->function != nullptr) announce(*job.routine->function);
  TaskSpec& spec = report_.submits.emplace_back();
  spec.id = cell.id;
  spec.function = job.routine->tally.function;
  if (!finished || checkpointing_ || cell.value.size() > small_value_limit) spec.arguments = job.arguments;
  if (job.stage <= Job::Stage::ready && job.arguments.size() > light_value_limit) shelve_arguments(job);
  spec.inputs = name_all(job.inputs);
  spec.futures = name_all(job.futures);
  spec.policy = job.policy;
  spec.parent = job.parent != nullptr ? job.parent->cell->id : TaskId::none;
  spec.path = job.path;
  spec.level = job.level;
  spec.place = finished ? TaskSpec::Place::finished : TaskSpec::Place::here;

  if (finished) {
    finished_to_report_.push_back(&job);
  } else if (job.stage >= Job::Stage::running) {
    job.start_reported = true;
    report_.started.push_back(cell.id);
  }
  if (cell.references.load(std::memory_order_relaxed) == 0) {
    cell.held = false;
    report_.releases.push_back(cell.id);
  }
  stir();
}

// Naming the task first lets the scheduler show people its message and its parents.
void WorkerCore::fail_in_public(Job& job, FailurePtr failure) {
  Cell& cell = *job.cell;
  if (cell.named() || job.stopped()) return fail(job, std::move(failure));
  if (const Time now = host_.now(); now >= failure_period_end_) {
    failure_period_end_ = now + failure_period;
    failures_in_period_ = 0;
  }
  retain(cell);
  if (++failures_in_period_ <= public_failures_per_period) name(cell);
  fail(job, std::move(failure));
  release(cell);
}

// A value may hold futures of younger tasks, whose values may hold more. They join the list instead of recursing.
void WorkerCore::report_finished_jobs() {
  if (std::exchange(reporting_finished_, true)) return;
  for (; !finished_to_report_.empty(); finished_to_report_.pop_front()) {
    Job& job = *finished_to_report_.front();
    report_result(*job.cell, small_value_limit);  // By which its recipe was kept or not.
    dispose(job);
  }
  reporting_finished_ = false;
}

void WorkerCore::report_result(Cell& cell, std::size_t small_limit) {
  TaskIds futures = name_all(cell.futures());
  Result& result = report_.results.emplace_back();
  result.id = cell.id;
  result.futures = std::move(futures);
  if (cell.current() == Cell::State::failed) {
    result.kind = Result::Kind::failed;
    result.failure = cell.extra->failure;
  } else if (const std::size_t size = cell.value.size(); size > small_limit || cell.current() == Cell::State::spilled) {
    result.kind = Result::Kind::stored;
    result.size = size;
    cell.stored = true;
  } else {
    result.value = cell.value;
  }
  stir();
}

void WorkerCore::report_started(Strand& strand) {
  for (Job* job = strand.top; job != nullptr && !job->start_reported; job = job->below) {
    if (!job->cell->named()) continue;
    job->start_reported = true;
    report_.started.push_back(job->cell->id);
  }
}

void WorkerCore::report_waits(Time now) {
  // When it takes no roots, the scheduler must learn at once which of them are needed.
  const Duration patience = takes_roots() ? notable_wait : Duration::zero();
  while (!waiting_.empty() && now - waiting_.front()->since >= patience) report_wait(*waiting_.front(), false);
  while (!long_waiting_.empty() && now - long_waiting_.front()->since >= long_wait)
    report_wait(*long_waiting_.front(), true);
  if (!waiting_.empty()) stir();
}

void WorkerCore::report_wait(Job& job, bool in_full) {
  const Wait* wait = job.stage == Job::Stage::running ? job.strand->wait : nullptr;
  const bool partial = wait != nullptr && !in_full && wait->pending_count() > few_futures;
  move_to(job, partial ? &long_waiting_ : nullptr);
  job.wait_reported = true;

  Cell& cell = *job.cell;
  std::vector<Cell*> awaited =
      wait != nullptr ? wait->pending(partial ? few_futures : wait->pending_count()) : std::vector{job.target};
  const bool may_give_up = partial || (wait != nullptr && job.strand->wait_has_deadline);
  retain(cell);
  TaskWait row{name(cell), name_all(awaited), may_give_up};
  report_.waits.push_back(std::move(row));
  for (Job* above = &job; wait != nullptr && above->below != nullptr; above = above->below) {
    if (std::exchange(above->below->wait_reported, true)) break;
    report_.waits.push_back({above->below->cell->id, {above->cell->id}, false});
  }
  release(cell);
}

void WorkerCore::end_reported_wait(Job& job) {
  if (std::exchange(job.wait_reported, false)) report_.waits.push_back({job.cell->id, {}, false});
}

WorkerLoad WorkerCore::load() const {
  const std::int64_t fetching = static_cast<std::int64_t>(fetches_under_way());
  const bool roots = takes_roots();
  const bool backed_up = !resuming_.empty() || ready_.top(!roots) != nullptr;
  // Tasks that wait for a setup cannot be given back, so a worker that has some asks for no more.
  const bool setting_up = !awaiting_setup_.empty();
  const std::int64_t idle = backed_up || setting_up ? 0 : std::max<std::int64_t>(0, free_slots_ - fetching);
  const std::int64_t per_slot =
      std::clamp<std::int64_t>(queued_work / std::max(usual_duration_, Duration{1}), 1, max_queued_per_slot);
  const std::int64_t room =
      setting_up
          ? 0
          : std::max(idle, per_slot * settings_.slots + idle - static_cast<std::int64_t>(ready_.size()) - fetching);

  WorkerLoad load{.idle_window_end = received_ + static_cast<std::uint64_t>(idle),
                  .window_end = received_ + static_cast<std::uint64_t>(room)};
  if (!nothing_spare_until_) {
    load.spare = spare_;
    load.spare_nested = spare_nested_;
  }
  for (const Strand& strand : holding_) load.running += !strand.lending;
  load.seceded = static_cast<std::uint32_t>(started_) - load.running;
  load.unstarted = static_cast<std::uint32_t>(unstarted_);
  load.takes_roots = roots;
  load.full = held_by_ == Hindrance::full || called_full_until_;
  return load;
}

Glance WorkerCore::glance() const {
  Glance glance;
  for (const Strand& strand : holding_) {
    if (!strand.lending)
      glance.computing.push_back({strand.top->routine->function, static_cast<double>(strand.slots) / settings_.slots});
  }
  glance.transferring = fetches_under_way() != 0;
  // A parent whose child runs on its stack has no thread of its own to wait on, and does not count.
  glance.seceded = busy_strands_ > glance.computing.size();
  return glance;
}

// Whether the scheduler would act differently if it knew.
bool WorkerCore::worth_reporting(const WorkerLoad& now) const {
  const WorkerLoad& known = reported_load_;
  return now.idle_window_end != std::max(known.idle_window_end, received_) ||
         (known.window_end <= received_ && now.window_end > received_) || (now.spare > 0) != (known.spare > 0) ||
         (now.spare_nested > 0) != (known.spare_nested > 0) || now.takes_roots != known.takes_roots ||
         now.full != known.full;
}

Report& WorkerCore::finish_report() {
  for (auto& [id, routine] : routines_) {
    if (routine.tally.finished == 0 && routine.tally.failed == 0) continue;
    if (routine.function != nullptr) {
      announce(*routine.function);
      report_.task_counts.push_back(routine.tally);
    }
    routine.tally = {id};
  }
  if (const WorkerLoad now = load(); now != reported_load_) report_.load = reported_load_ = now;
  load_reported_tick_ = tick_;
  return report_;
}

Time WorkerCore::tick(Time now) {
  ++tick_;
  last_tick_time_ = now;
  while (!unreported_.empty() && unreported_.front()->born_tick + 2 <= tick_) name(*unreported_.front()->cell);
  collect_lent_slots();
  ring_alarms(now);
  return_overdue_gpu_jobs(now);
  if (nothing_spare_until_ && *nothing_spare_until_ <= now) nothing_spare_until_.reset();
  if (called_full_until_ && *called_full_until_ <= now) called_full_until_.reset();

  const bool roots_are_stuck = !takes_roots() && ready_.size() > ready_.nested_size();
  throttled_ticks_ = roots_are_stuck ? throttled_ticks_ + 1 : 0;
  if (roots_are_stuck && (draining_ || throttled_ticks_ >= ticks_before_returning_roots)) return_roots();
  catch_up();
  review_held_jobs();
  report_waits(now);
  if (roots_are_stuck || !unreported_.empty()) stir();

  Time next = Ledger::tick(now);
  if (next == never || tick_ >= load_reported_tick_ + ticks_between_counts || worth_reporting(load())) hurry();
  if (!alarms_.empty()) next = std::min(next, alarms_.begin()->first);
  if (!long_waiting_.empty()) next = std::min(next, long_waiting_.front()->since + long_wait);
  return std::min(
      {next, gpu_.first_deadline().time, nothing_spare_until_.value_or(never), called_full_until_.value_or(never)});
}

}  // namespace weft::detail
