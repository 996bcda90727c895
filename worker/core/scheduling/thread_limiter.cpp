#include "worker/core/scheduling/thread_limiter.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::detail::worker {
namespace {

using Stage = LocalTask::Stage;

// How often an idle worker allows itself another thread: at first, up to its budget, and beyond.
constexpr Duration fast_growth_interval = std::chrono::milliseconds{50};
constexpr Duration medium_growth_interval = std::chrono::seconds{1};
constexpr Duration slow_growth_interval = std::chrono::minutes{1};
constexpr std::size_t max_fast_growth = 512;
constexpr std::size_t min_parked_for_warning = 768;

// The scheduler chose a worker for any other task because of what it has, and may have reserved that.
bool may_be_held(const LocalTask& task) { return task.level >= level::nested && policy_of(task.policy).needs.plain(); }

}  // namespace

bool ThreadLimiter::hold(LocalTask& task) {
  if (task.stats->parked == 0 || !may_be_held(task) || SlotScheduler::waiting_parent_thread(task) != nullptr)
    return false;
  const bool awaits = await_futures(task);
  if (!awaits && (task.needed || task.stats->parked_on_others == 0)) return false;
  slots_.dequeue(task);
  task.stage = Stage::blocked;
  task.move_to(awaits ? &awaiting_ : &unneeded_);
  need_next(task);
  context_.outbox.arm_tick();
  return true;
}

// Subscribes the task to the futures that it will probably wait for. Returns false if they have all settled.
bool ThreadLimiter::await_futures(LocalTask& task) {
  TaskTable::stop_watching(task);
  std::span<FutureState* const> children;
  if (SurvivingChildren* survivors = task.surviving_children.get()) {
    if (survivors->futures.empty()) survivors->futures = context_.futures.acquire_and_hold(survivors->ids);
    children = survivors->futures;
  }
  // Watchers are linked into lists, so they must not move.
  task.watchers.reserve(task.futures.size() + children.size());
  for (const std::span<FutureState* const> futures : {std::span<FutureState* const>{task.futures}, children}) {
    for (FutureState* future : futures) {
      if (!future->settled(false)) tasks_.watch(task, *future, false);
    }
  }
  return task.missing_inputs != 0;
}

bool ThreadLimiter::hold_for_lack_of_threads(LocalTask& task) {
  if (slots_.parked_count() == 0 || task.needed || !may_be_held(task)) return false;
  limit_ = budget_ = std::min(budget_, slots_.parked_count());
  TaskTable::stop_watching(task);
  slots_.dequeue(task);
  task.stage = Stage::blocked;
  task.move_to(&unneeded_);
  context_.outbox.arm_tick();
  return true;
}

void ThreadLimiter::release(LocalTask& task) {
  TaskTable::stop_watching(task);
  task.move_to(nullptr);
  slots_.enqueue(task);
}

void ThreadLimiter::release_next() { release(*(unneeded_.empty() ? awaiting_ : unneeded_).front()); }

void ThreadLimiter::need(FutureState* future) {
  while (future != nullptr && !future->settled(false)) {
    LocalTask* task = task_of(*future);
    if (task == nullptr) {
      Report& report = context_.outbox.report();
      report.needs.push_back(future->id);
      // Unsent children are flushed before the worker runs out of tasks, and take the row along.
      return is_saturated() && report.submits.empty() ? context_.outbox.flush() : context_.outbox.arm_tick();
    }
    if (std::exchange(task->needed, true)) return;
    if (task->list == &unneeded_) return release(*task);
    future = next_missing(*task);
  }
}

FutureState* ThreadLimiter::next_missing(LocalTask& task) {
  for (; task.next_needed < task.watchers.size(); ++task.next_needed) {
    InputWatcher& input = task.watchers[task.next_needed];
    if (!List<client::Watcher>::linked(input.watcher) || input.watcher.future->settled(false)) continue;
    input.is_needed = true;
    return input.watcher.future;
  }
  return nullptr;
}

void ThreadLimiter::continue_waiting(LocalTask& task) {
  if (!task.watchers.front().watcher.needs_value) task.move_to(&awaiting_);
  need_next(task);
}

Duration ThreadLimiter::growth_interval() const {
  const std::size_t parked = slots_.parked_count();
  const Duration per_thread = parked >= budget_           ? slow_growth_interval
                              : parked >= max_fast_growth ? medium_growth_interval
                                                          : fast_growth_interval;
  return per_thread * context_.settings.slots;  // Each slot may start a task before the first of them parks.
}

void ThreadLimiter::tick(Time now) {
  if (const std::size_t usual = std::min(context_.settings.max_waiting, budget_); slots_.parked_count() < usual)
    limit_ = usual;
  const bool holds_back = is_saturated() || (!slots_.takes_roots() && !slots_.draining());
  if (!holds_back || slots_.free_slots() == 0 || slots_.next_ready() != nullptr) return idle_since_.reset();
  if (!idle_since_) idle_since_ = now;
  if (now < next_deadline()) return;
  idle_since_ = now;
  const std::size_t parked = slots_.parked_count();
  // Held tasks start before roots do, so roots are allowed more than those can take.
  slots_.allow_roots_below(parked + 1 + (has_held() ? context_.settings.slots : 0));
  if (!is_saturated()) return;
  limit_ = parked + 1;
  if (parked < std::min(budget_, min_parked_for_warning) || !has_held() || std::exchange(has_warned_, true)) return;
  context_.host.warn(
      fmt::format("worker {} has {} tasks that wait for futures, each on a thread, and now starts others of their kind "
                  "only slowly. "
                  "That is harmless unless those futures depend on the other tasks in a way that weft cannot see.",
                  context_.settings.name, parked));
}

}  // namespace weft::detail::worker
