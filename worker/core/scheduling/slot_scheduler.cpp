#include "worker/core/scheduling/slot_scheduler.hpp"

#include <algorithm>

#include "common/base/check.hpp"
#include "worker/core/tasks/local_actor.hpp"

namespace weft::detail::worker {
namespace {

using State = TaskThread::State;

// A task that secedes keeps its slots for this long. Tasks secede before they submit their children, so slots that
// were passed on at once would start one root task after another.
constexpr std::uint64_t grace_ticks = 2;
// After this many of a function's tasks in a row have seceded without children, its tasks get no grace period.
constexpr std::uint32_t min_blocking_streak = 2;

// Five times the longest task that is planned. A task that has run this long holds up the plan behind it.
constexpr Duration min_stall = std::chrono::milliseconds{20};

// A longer list is not searched.
constexpr std::size_t max_searched_arguments = 64;

bool is_argument(const LocalTask& task, const FutureState* future) {
  return task.futures.size() <= max_searched_arguments && std::ranges::count(task.futures, future) != 0;
}

}  // namespace

void SlotScheduler::acquire_slots(TaskThread& thread) {
  thread.slots = thread.top->cpus;
  if (thread.slots == 0) return note_waiter(thread);
  free_slots_ -= thread.slots;
  holders_.push_back(thread);
}

void SlotScheduler::release_slots(TaskThread& thread) {
  thread.in_grace = false;
  if (thread.slots == 0) return;
  free_slots_ += std::exchange(thread.slots, 0);
  holders_.erase(thread);
  if (thread.top != nullptr) note_waiter(thread);
  context_.outbox.arm_tick();
}

void SlotScheduler::note_waiter(TaskThread& thread) {
  if (!List<TaskThread, HasWaited>::linked(thread)) waiters_.push_back(thread);
}

void SlotScheduler::begin_grace(TaskThread& thread) {
  thread.in_grace = thread.slots != 0;
  thread.grace_start_tick = context_.tick_count;
  context_.outbox.arm_tick();
}

bool SlotScheduler::is_stalled() const {
  for (const TaskThread& thread : holders_) {
    if (context_.tick_time - thread.started_at < min_stall) return false;
  }
  return free_slots() == 0;
}

void SlotScheduler::tick() {
  timer_.tick(holders_);
  for (TaskThread* next = holders_.front(); next != nullptr;) {
    TaskThread& thread = *std::exchange(next, holders_.after(*next));
    reporter_.report_started(thread);
    if (!thread.in_grace) continue;
    context_.outbox.arm_tick();
    if (context_.tick_count < thread.grace_start_tick + grace_ticks + thread.top->extra_grace_ticks) continue;
    if (thread.top->child_counter.count() == 0) ++thread.top->stats->blocking_streak;
    release_slots(thread);
    timer_.on_change(thread, context_.tick_time);
  }
}

bool SlotScheduler::resume_queued_threads() {
  const auto wake = [&](TaskThread& thread) {
    thread.state = State::running;
    thread.resumed_at = context_.host.now();
    timer_.on_change(thread, thread.resumed_at);
    timeouts_.resume(*thread.top);
    context_.host.wake(thread);
  };
  while (TaskThread* thread = gpu_.take_reclaimer()) queue_to_resume(*thread);
  // Woken tasks need no slots, but most are about to rejoin, so they take free slots before a new task can.
  while (TaskThread* thread = woken_.pop_front()) {
    if (resuming_.empty() && thread->top->cpus <= free_slots_) {
      acquire_slots(*thread);
      begin_grace(*thread);
    }
    wake(*thread);
  }
  if (prefers_new_task_) return true;
  while (TaskThread* thread = resuming_.front()) {
    if (thread->top->cpus > free_slots_) return false;
    resuming_.erase(*thread);
    acquire_slots(*thread);
    if (thread->top->seceded) begin_grace(*thread);
    wake(*thread);
  }
  return true;
}

inline void SlotScheduler::push_task(TaskThread& thread, LocalTask& task) {
  if (task.stage == LocalTask::Stage::ready) dequeue(task);
  if (task.arguments_spillable) buffer_.remove(task.arguments);
  tasks_.mark_running(task);
  task.thread = &thread;
  task.below = std::exchange(thread.top, &task);
  if (!task.policy) return;
  // The limit is meant for an actor's constructor and calls. Cutting its move short would lose its state.
  const bool is_exempt = task.is_actor() && task.actor->instance.step != ActorStep::build;
  task.time_left = is_exempt ? Duration::zero() : task.policy->timeout;
  timeouts_.resume(task);
}

// Lets the top task's code continue, or queues the thread if the task lacks the slots that it needs.
inline void SlotScheduler::continue_task(TaskThread& thread) {
  LocalTask& task = *thread.top;
  thread.in_grace = false;
  if (task.runs_without_slots() || thread.slots == task.cpus) {
    if (task.seceded) begin_grace(thread);
    timer_.on_switch(thread);
    return timeouts_.resume(task);
  }
  thread.state = State::resuming;
  timer_.on_change(thread, now());
  resuming_.push_back(thread);
  context_.outbox.arm_tick();
}

TaskThread* SlotScheduler::take_idle_thread() {
  // The thread that became idle last has its stack in the cache, and is often the calling thread itself.
  TaskThread* thread = idle_.back();
  if (thread != nullptr) {
    idle_.erase(*thread);
  } else {
    thread = context_.host.create_thread();
    if (thread == nullptr) return nullptr;
    ++threads_;
  }
  ++busy_threads_;
  return thread;
}

bool SlotScheduler::start(LocalTask& task) {
  const Time started = now();
  TaskThread* thread = waiting_parent_thread(task);
  if (thread != nullptr) {
    end_parking(*thread);  // The parent still waits for the child, so a report of that wait stays true.
  } else {
    thread = take_idle_thread();
    if (thread == nullptr) return false;
    thread->started_at = started;
    thread->bottom = &task;
  }
  thread->state = State::running;
  thread->resumed_at = started;
  thread->backfilled = false;
  push_task(*thread, task);
  acquire_slots(*thread);
  timer_.on_change(*thread, started);
  context_.host.wake(*thread);
  return true;
}

bool SlotScheduler::start_inline(TaskThread& thread, LocalTask& child) {
  if (thread.slots == 0) {
    if (free_slots_ == 0 || !resuming_.empty()) return false;
    acquire_slots(thread);
  }
  thread.in_grace = false;
  timeouts_.pause(*thread.top);
  push_task(thread, child);
  timer_.on_switch(thread);
  return true;
}

void SlotScheduler::finish_inline(TaskThread& thread) {
  LocalTask& child = *thread.top;
  timeouts_.pause(child);
  thread.top = child.below;
  reporter_.end_wait(*thread.top);
  continue_task(thread);
  ComputeTimer::on_ended(child);
}

void SlotScheduler::finish(TaskThread& thread) {
  LocalTask& task = *thread.top;
  timeouts_.pause(task);
  thread.top = thread.bottom = nullptr;
  release_slots(thread);
  thread.state = State::idle;
  timer_.on_change(thread, now());
  ComputeTimer::on_ended(task);
  if (List<TaskThread, HasWaited>::linked(thread)) waiters_.erase(thread);
  idle_.push_back(thread);
  --busy_threads_;
  context_.outbox.arm_tick();
}

bool SlotScheduler::retire(TaskThread& thread) {
  if (thread.state != State::idle || !has_surplus_threads()) return false;
  idle_.erase(thread);
  --threads_;
  return true;
}

bool SlotScheduler::secede(TaskThread& thread) {
  LocalTask& task = *thread.top;
  task.seceded = true;
  if (!task.stopped()) timeouts_.pause(task);
  if (task.stats->blocking_streak < min_blocking_streak || task.child_counter.count() != 0 || task.is_crash_suspect()) {
    begin_grace(thread);
    timer_.on_switch(thread);
    return false;
  }
  reporter_.report_started(thread);
  release_slots(thread);
  timer_.on_change(thread, now());
  return true;
}

bool SlotScheduler::rejoin(TaskThread& thread) {
  LocalTask& task = *thread.top;
  task.seceded = thread.in_grace = false;
  if (thread.slots == task.cpus) {
    timer_.on_switch(thread);
    timeouts_.resume(task);
    return true;
  }
  timeouts_.pause(task);
  continue_task(thread);
  return false;
}

void SlotScheduler::park(TaskThread& thread, client::Wait& wait, bool has_deadline) {
  LocalTask& task = *thread.top;
  timeouts_.pause(task);
  reporter_.report_started(thread);
  release_slots(thread);
  thread.state = State::parked;
  timer_.on_change(thread, now());
  thread.wait = &wait;
  thread.wait_has_deadline = has_deadline;
  wait.wake = [this, &thread] { unpark(thread); };
  const FutureState* first = wait.first_pending();
  // Holding other tasks back cannot shorten a wait that any of them may end, so only a lack of threads justifies it.
  thread.is_counted_as_parked =
      first == nullptr || !first->awaits_any_task || busy_threads_ >= context_.settings.thread_budget / 2;
  if (thread.is_counted_as_parked) {
    ++parked_;
    thread.waits_for_argument = is_argument(task, first);
    ++thread.bottom->stats->parked;
    thread.bottom->stats->parked_on_others += !thread.waits_for_argument;
  }
  if (thread.bottom->needs_gpu()) gpu_.lend(thread);
  reporter_.begin_wait(task);
  context_.outbox.arm_tick();
}

void SlotScheduler::end_parking(TaskThread& thread) {
  std::exchange(thread.wait, nullptr)->wake = nullptr;
  thread.runnable = nullptr;
  thread.top->move_to(nullptr);
  if (!thread.is_counted_as_parked) return;
  --parked_;
  if (parked_ < context_.settings.max_parked) max_parked_ = context_.settings.max_parked;
  --thread.bottom->stats->parked;
  thread.bottom->stats->parked_on_others -= !thread.waits_for_argument;
}

void SlotScheduler::unpark(TaskThread& thread) {
  end_parking(thread);
  reporter_.end_wait(*thread.top);
  thread.state = State::resuming;
  if (!thread.bottom->needs_gpu() || gpu_.reclaim(thread)) queue_to_resume(thread);
  context_.outbox.arm_tick();
}

void SlotScheduler::queue_to_resume(TaskThread& thread) {
  (thread.top->runs_without_slots() ? woken_ : resuming_).push_back(thread);
}

void SlotScheduler::yield(TaskThread& thread, bool to_new_task) {
  prefers_new_task_ = to_new_task;
  timeouts_.pause(*thread.top);
  reporter_.report_started(thread);
  release_slots(thread);
  thread.state = State::resuming;
  timer_.on_change(thread, now());
}

void SlotScheduler::end_yield(TaskThread& thread) {
  prefers_new_task_ = false;
  queue_to_resume(thread);
}

// A member keeps its slots while it waits for its gang to start, so that all members begin at once. In later
// collectives it gives them up, since another member may be waiting for a task that needs them.
void SlotScheduler::enter_collective(TaskThread& thread, Collective::Kind kind) {
  timeouts_.pause(*thread.top);
  reporter_.report_started(thread);
  if (kind != Collective::Kind::start) begin_grace(thread);
  thread.state = State::in_collective;
  timer_.on_change(thread, now());
}

void SlotScheduler::leave_collective(TaskThread& thread) {
  thread.state = State::running;
  continue_task(thread);
  if (thread.state == State::running) context_.host.wake(thread);
}

void SlotScheduler::check_invariants() const {
  std::uint32_t held_slots = 0;
  for (const TaskThread& thread : holders_) {
    WEFT_CHECK(thread.slots == thread.top->cpus);
    WEFT_CHECK(thread.state == State::in_collective ||
               (thread.state == State::running && thread.in_grace == thread.top->seceded));
    held_slots += thread.slots;
  }
  WEFT_CHECK(held_slots + free_slots_ == context_.settings.slots && woken_.empty());

  std::size_t ready = 0;
  std::size_t parked = 0;
  tasks_.for_each_future([&](const FutureState& future) {
    const LocalTask* task = task_of(future);
    if (task == nullptr) return;
    ready += task->stage == LocalTask::Stage::ready;
    if (task->stage != LocalTask::Stage::running || task->thread->top != task) return;
    parked += task->thread->state == State::parked && task->thread->is_counted_as_parked;
    const TaskThread::Timing& timing = task->thread->timing;
    const bool is_timed = task->thread->state == State::running && !task->seceded && !timing.is_sampled;
    WEFT_CHECK(timing.task == (is_timed ? task : nullptr) && (!timing.is_sampled || task->thread->slots != 0));
    WEFT_CHECK((task->thread->slots != 0 || List<TaskThread, HasWaited>::linked(*task->thread)));
    WEFT_CHECK(task->thread->state != State::running || task->seceded || task->thread->slots == task->cpus);
  });
  WEFT_CHECK(ready == ready_.size() && parked == parked_);
}

}  // namespace weft::detail::worker
