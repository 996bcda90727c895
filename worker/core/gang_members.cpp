// The part of WorkerCore for jobs that start, meet and end with others elsewhere.

#include "worker/core/worker_core.hpp"

namespace weft::detail {

// Before the start it keeps its slots, so that all begin at once. Later it gives them up, since another member may be
// waiting for a task that needs them.
void WorkerCore::meet(Strand& strand, Collective::Kind kind, Value value) {
  Job& job = *strand.top;
  if (job.stopped()) return;
  stop_clock(job);
  report_started(strand);
  if (kind != Collective::Kind::start) lend_slots(strand);
  strand.state = Strand::State::meeting;
  report_.collectives.push_back({.id = job.cell->id, .kind = kind, .values = {std::move(value)}});
  hurry();
}

void WorkerCore::adjourn(Job& job, Collective& meeting) {
  if (job.stage != Job::Stage::running || job.strand->top != &job || job.strand->state != Strand::State::meeting)
    return;
  if (meeting.kind == Collective::Kind::start)
    job.roll_call = std::make_unique<Collective>(std::move(meeting));
  else
    job.strand->minutes = std::move(meeting.values);
  leave_meeting(*job.strand);
}

void WorkerCore::leave_meeting(Strand& strand) {
  strand.state = Strand::State::running;
  carry_on(strand);
  if (strand.state == Strand::State::running) host_.wake(strand);
}

// The job is to be tried again, so its future stays as it is.
void WorkerCore::call_off(Job& job, const FailurePtr& reason) {
  if (job.stage != Job::Stage::running) return hand_back(job, &Report::returns);
  abort_descendants(job);
  if (!job.stopped()) interrupt(job, reason);
}

}  // namespace weft::detail
