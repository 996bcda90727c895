// The part of WorkerCore that stops tasks: cancellation, timeouts, and tasks that will not stop.

#include <fmt/core.h>

#include "common/base/units.hpp"
#include "worker/core/worker_core.hpp"

namespace weft::detail {

void WorkerCore::cancel(Cell& cell) {
  if (cell.job == nullptr) return Ledger::cancel(cell);
  if (cell.settled(false)) return;
  abort(*cell.job, make_failure(Failure::Kind::cancelled, cell.job->label() + " was cancelled."));
  catch_up();
}

void WorkerCore::abort(Job& job, const FailurePtr& failure) {
  Cell& cell = *job.cell;
  if (job.stopped() && cell.settled(true)) return;  // It went with an ancestor, and so did its own descendants.
  retain(cell);
  abort_descendants(job);
  abort_one(job, failure);
  release(cell);
}

void WorkerCore::abort_descendants(Job& job) {
  if (job.children.empty()) return;
  // Ending one job can free others, so their cells are held until all is done.
  std::vector<Cell*> family;
  const auto add_children = [&](const Job& parent) {
    for (Job& child : parent.children) retain(*family.emplace_back(child.cell));
  };
  add_children(job);
  for (std::size_t i = 0; i < family.size(); ++i) add_children(*family[i]->job);

  const FailurePtr failure =
      make_failure(Failure::Kind::cancelled,
                   fmt::format("the task was cancelled because its ancestor, {}, was stopped.", job.label()));
  for (Cell* cell : family) {
    if (cell->job != nullptr) abort_one(*cell->job, failure);
  }
  release_all(family);
}

// The failure shows at once. A running job stays until its code returns.
void WorkerCore::abort_one(Job& job, const FailurePtr& failure) {
  Cell& cell = *job.cell;
  if (job.stage == Job::Stage::finished || (job.stopped() && cell.settled(true))) return;
  const bool running = job.stage == Job::Stage::running;
  if (running || cell.named()) {
    const TaskId id = name(cell);
    report_.cancels.push_back({id, failure});
    hurry();
  }
  if (!running) return fail(job, failure);
  set_failure(cell, failure);
  interrupt(job, failure);
}

void WorkerCore::interrupt(Job& job, const FailurePtr& reason) {
  job.stop_reason = reason;
  if (job.stop.exchange(true, std::memory_order_relaxed)) return;
  stop_clock(job);
  job.allowance = stop_grace;
  Strand& strand = *job.strand;
  if (strand.top != &job) return;
  if (strand.state == Strand::State::parked) resume(strand);
  if (strand.state == Strand::State::meeting) leave_meeting(strand);
  if (strand.state == Strand::State::running) start_clock(job);
}

void WorkerCore::start_clock(Job& job) {
  if (job.allowance == Duration::zero() || job.alarm || (job.seceded && !job.stopped())) return;
  job.alarm = alarms_.emplace(host_.now() + job.allowance, &job);
  stir();
}

void WorkerCore::stop_clock(Job& job) {
  if (!job.alarm) return;
  job.allowance = std::max(Duration{1}, (*job.alarm)->first - host_.now());
  alarms_.erase(*job.alarm);
  job.alarm.reset();
}

void WorkerCore::ring_alarms(Time now) {
  while (!alarms_.empty() && alarms_.begin()->first <= now && reason_to_end_.empty()) {
    Job& job = *alarms_.begin()->second;
    if (job.stopped()) {
      reason_to_end_ = fmt::format("{} ignored its stop flag for {}. Let it poll weft::this_task::stop_requested()",
                                   job.label(), format_duration(stop_grace));
      // What has been done here so far is worth saving, and the parent's next try must find this child.
      if (!unreported_.empty()) name(*unreported_.back()->cell);
      report_.unresponsive.push_back(job.cell->id);
      if (!job.cell->settled(true)) report_.retries.push_back(job.cell->id);
      return hurry();
    }
    const FailurePtr failure = make_failure(
        Failure::Kind::timed_out,
        fmt::format(
            "{} timed out: it computed for more than {} on worker {}, on try {}. Raise its `timeout`, or split it.",
            job.label(), format_duration(job.policy->timeout), settings_.name, job.failures + 1));
    if (job.in_gang()) {
      report_.member_failures.push_back({job.cell->id, failure});
      hurry();
    }
    if (job.has_retries_left() || job.in_gang()) {
      call_off(job, failure);
    } else {
      abort(job, failure);
    }
  }
}

}  // namespace weft::detail
