// The part of WorkerCore that hands slots to threads. Resumed tasks go first, then the deepest, then new roots.

#include <fmt/core.h>

#include "common/base/check.hpp"
#include "worker/core/spilled.hpp"
#include "worker/core/worker_core.hpp"

namespace weft::detail {
namespace {

using State = Strand::State;

// A task is worth moving once it has waited as long as its inputs would take to follow it.
constexpr double moved_bytes_per_second = 500e6;
constexpr std::size_t negligible_input_bytes = std::size_t{256} << 10;
constexpr std::uint32_t streak_that_shows_blocking = 2;

}  // namespace

bool WorkerCore::takes_roots() const {
  return !draining_ && parked_ < settings_.max_parked && busy_strands_ < settings_.max_threads;
}

// A suspect of a crash must run alone, or a setup beside it would share the blame for the next.
SetupQueue::Verdict WorkerCore::check_setups(const Job& job) const {
  if (job.is_suspect() && setups_.is_busy()) return {.must_wait = true};
  return setups_.check(job.cell->id, policy_of(job.policy));
}

// Otherwise the job has failed, or waits until the next setup ends.
bool WorkerCore::passes_setups(Job& job) {
  SetupQueue::Verdict verdict = check_setups(job);
  if (!verdict.must_wait && !verdict.failure) return true;
  if (verdict.must_wait)
    move_to(job, &awaiting_setup_);
  else
    fail(job, std::move(verdict.failure));
  return false;
}

void WorkerCore::make_ready(Job& job) {
  if ((job.policy || job.is_suspect()) && !passes_setups(job)) return;
  if (job.cpus == 0) return start(job);
  const bool needs_gpu = job.policy && job.policy->needs.gpus > 0;
  job.input_bytes = 0;
  for (const Cell* input : job.inputs) job.input_bytes += input->value.size();
  if (job.input_bytes > negligible_input_bytes || needs_gpu)
    job.since = host_.now() + from_seconds(static_cast<double>(job.input_bytes) / moved_bytes_per_second);
  if (needs_gpu && !gpu_.is_held_by(job)) {
    stir();
    return move_to(job, &gpu_.waiting());
  }
  job.stage = Job::Stage::ready;
  ready_.push(job);
  spare_ += !job.pinned;
  spare_nested_ += !job.pinned && job.level >= level::nested;
}

void WorkerCore::give_gpu_to(Job& job) {
  move_to(job, nullptr);
  gpu_.admit(job);
  // A job that queues behind another mostly waits for the GPU, so it goes without a slot rather than wait for one.
  if (gpu_.is_shared() && (job.cpus > free_slots_ || ready_.size() != 0 || !resuming_.empty())) job.cpus = 0;
  proceed(job);
}

// Pipelined tasks start early, and so upload their own inputs in time.
void WorkerCore::announce_gpu_inputs(const Job& job) {
  if (job.routine->is_pipelined) return;
  std::vector<Bytes> blocks;
  for (const Cell* input : job.inputs) {
    if (!input->has_value() || is_spilled(input->value) || has_device_blocks(input->value)) continue;
    blocks.insert(blocks.end(), input->value.blocks.begin(), input->value.blocks.end());
  }
  if (!blocks.empty()) host_.expect_on_gpu(job.routine->tally.function, blocks);
}

void WorkerCore::dequeue(Job& job) {
  ready_.erase(job);
  spare_ -= !job.pinned;
  spare_nested_ -= !job.pinned && job.level >= level::nested;
}

void WorkerCore::take_slots(Strand& strand) {
  strand.slots = strand.top->cpus;
  if (strand.slots == 0) return;
  free_slots_ -= strand.slots;
  holding_.push_back(strand);
}

void WorkerCore::free_slots(Strand& strand) {
  strand.lending = false;
  if (strand.slots == 0) return;
  free_slots_ += std::exchange(strand.slots, 0);
  holding_.erase(strand);
  stir();
}

void WorkerCore::lend_slots(Strand& strand) {
  strand.lending = strand.slots != 0;
  strand.lent_tick = tick_;
  stir();
}

void WorkerCore::collect_lent_slots() {
  for (Strand* next = holding_.front(); next != nullptr;) {
    Strand& strand = *std::exchange(next, holding_.after(*next));
    report_started(strand);
    if (!strand.lending) continue;
    stir();
    if (tick_ < strand.lent_tick + 2 + strand.top->extra_grace_ticks) continue;
    if (strand.top->siblings.count() == 0) ++strand.top->routine->blocking_streak;
    free_slots(strand);
  }
}

void WorkerCore::dispatch() {
  const auto wake = [&](Strand& strand) {
    strand.state = State::running;
    start_clock(*strand.top);
    host_.wake(strand);
  };
  // These need no slot, but most are about to rejoin, so they borrow one before a new task can take it.
  while (Strand* strand = roused_.pop_front()) {
    if (resuming_.empty() && strand->top->cpus <= free_slots_) {
      take_slots(*strand);
      lend_slots(*strand);
    }
    wake(*strand);
  }
  while (Strand* strand = resuming_.front()) {
    if (strand->top->cpus > free_slots_) return;
    resuming_.erase(*strand);
    take_slots(*strand);
    if (strand->top->seceded) lend_slots(*strand);
    wake(*strand);
  }
  while (free_slots_ > 0) {
    Job* job = ready_.top(!takes_roots());
    if (job == nullptr || job->cpus > free_slots_) return;
    if (held_by_ != Hindrance::none || !needs_no_memory(*job)) job = choose_by_memory(*job);
    if (job == nullptr) return;
    start(*job);
  }
}

void WorkerCore::start(Job& job) {
  Strand* strand = idle_.back();  // The one whose stack is warmest, and often the caller's own.
  if (strand != nullptr) {
    idle_.erase(*strand);
  } else if (strand = host_.new_strand(); strand != nullptr) {
    ++all_strands_;
  } else {
    return fail(job, make_failure(Failure::Kind::unschedulable,
                                  fmt::format("{} cannot start: worker {} has {} threads and the system gives it no "
                                              "more. Raise `ulimit -u` and `ulimit -v`, "
                                              "or let fewer tasks wait at once.",
                                              job.label(), settings_.name, all_strands_)));
  }
  ++busy_strands_;
  strand->state = State::running;
  strand->began = host_.now();
  push_job(*strand, job);
  take_slots(*strand);
  host_.wake(*strand);
}

void WorkerCore::push_job(Strand& strand, Job& job) {
  if (job.stage == Job::Stage::ready) dequeue(job);
  if (job.arguments_shelved) shelf_.remove(job.arguments);
  job.stage = Job::Stage::running;
  --unstarted_;
  ++started_;
  job.strand = &strand;
  job.below = std::exchange(strand.top, &job);
  if (!job.policy) return;
  job.allowance = job.policy->timeout;
  start_clock(job);
}

bool WorkerCore::start_child_here(Strand& strand, Cell& cell) {
  Job* job = cell.job;
  Job& waiter = *strand.top;
  if (job == nullptr || job->stage != Job::Stage::ready || job->parent != &waiter) return false;
  if (job->cpus != 1 || waiter.cpus != 1) return false;
  if (!needs_no_memory(*job) && weigh(*job, &strand) != Hindrance::none) return false;
  if (strand.slots == 0) {
    if (free_slots_ == 0 || !resuming_.empty()) return false;
    take_slots(strand);
  }
  strand.lending = false;
  stop_clock(waiter);
  push_job(strand, *job);
  return true;
}

bool WorkerCore::secede(Strand& strand) {
  Job& job = *strand.top;
  if (std::exchange(job.seceded, true)) return false;
  if (!job.stopped()) stop_clock(job);
  if (job.routine->blocking_streak < streak_that_shows_blocking || job.siblings.count() != 0 ||
      job.extra_grace_ticks != 0) {
    lend_slots(strand);
    return true;
  }
  report_started(strand);
  free_slots(strand);
  catch_up();
  if (free_slots_ > 0) hurry();
  return true;
}

void WorkerCore::rejoin(Strand& strand) {
  Job& job = *strand.top;
  job.seceded = strand.lending = false;
  if (strand.slots == job.cpus) return start_clock(job);
  stop_clock(job);
  carry_on(strand);
  catch_up();
}

// The top job's own code is to go on, as soon as it has the slots that it needs.
void WorkerCore::carry_on(Strand& strand) {
  Job& job = *strand.top;
  strand.lending = false;
  if (job.runs_without_slots() || strand.slots == job.cpus) {
    if (job.seceded) lend_slots(strand);
    return start_clock(job);
  }
  strand.state = State::resuming;
  resuming_.push_back(strand);
  stir();
}

void WorkerCore::park(Strand& strand, Wait& wait, bool has_deadline) {
  Job& job = *strand.top;
  stop_clock(job);
  report_started(strand);
  free_slots(strand);
  strand.state = State::parked;
  strand.wait = &wait;
  strand.wait_has_deadline = has_deadline;
  wait.sleeper = &strand;
  ++parked_;
  job.since = last_tick_time_;
  move_to(job, &waiting_);
  stir();
  catch_up();
  hurry_requests();
  if (free_slots_ > 0 && !report_.results.empty()) hurry();
}

void WorkerCore::resume(Strand& strand) {
  Job& job = *strand.top;
  std::exchange(strand.wait, nullptr)->sleeper = nullptr;
  --parked_;
  move_to(job, nullptr);
  end_reported_wait(job);
  strand.state = State::resuming;
  (job.runs_without_slots() ? roused_ : resuming_).push_back(strand);
  stir();
}

void WorkerCore::give_up_waiting(Strand& strand) {
  if (strand.state != State::parked) return;
  resume(strand);
  catch_up();
}

void WorkerCore::finish(Strand& strand, Outcome&& outcome) {
  Job& job = *strand.top;
  stop_clock(job);
  if (job.routine->appetite != 0 || outcome.value.size() > light_value_limit) learn_appetite(job, outcome.value);
  strand.top = job.below;
  if (strand.top != nullptr) {
    end_reported_wait(*strand.top);
    carry_on(strand);
    take_outcome(job, std::move(outcome));
    if (free_slots_ > 0 || !unblocked_.empty() || !roused_.empty()) catch_up();
    return;
  }
  usual_duration_ += (host_.now() - strand.began - usual_duration_) / 8;
  free_slots(strand);
  strand.state = State::idle;
  idle_.push_back(strand);
  --busy_strands_;
  stir();
  take_outcome(job, std::move(outcome));
  catch_up();
  // Send at once when idle. When busy, send when half of the queue is used, so that the refill comes in time.
  if (!report_.results.empty() && (strand.state == State::idle || unstarted_ <= report_.results.size())) hurry();
}

bool WorkerCore::dismiss(Strand& strand) {
  if (strand.state != State::idle || !has_spare_strands()) return false;
  idle_.erase(strand);
  --all_strands_;
  return true;
}

}  // namespace weft::detail
