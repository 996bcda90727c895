#include "worker/core/rebalancer.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace weft::detail::worker {
namespace {

constexpr std::uint32_t max_throttled_ticks = 10;
// After a recall has found no task that is worth moving, the worker offers none for at most this long.
constexpr Duration max_offer_pause = std::chrono::seconds{1};
// Tasks that wait behind an unexpectedly long input would otherwise keep the window for planned tasks shut.
constexpr Duration max_plan_standstill = std::chrono::milliseconds{250};

}  // namespace

void Rebalancer::answer_recall(std::uint32_t count, bool nested_only) {
  const Time now = context_.host.now();
  std::vector<FutureState*> chosen;
  std::size_t candidates_left = 4 * std::size_t{count} + 64;
  Time next_offer = now + max_offer_pause;
  const auto choose = [&](LocalTask& task) {
    if (task.since > now)
      next_offer = std::min(next_offer, task.since);  // Moving the task's inputs would still cost more than its wait.
    else if (!task.pinned)
      client::FutureTable::retain(*chosen.emplace_back(task.future));
    return chosen.size() < count && --candidates_left > 0;
  };
  limiter_.visit_backwards(choose);
  if (chosen.size() < count && candidates_left > 0) slots_.ready().visit_backwards(nested_only, choose);
  if (chosen.empty() && (slots_.stealable(nested_only) > 0 || limiter_.has_held()))
    load_.offer_nothing_until(next_offer);
  return_all(chosen);
  lifecycle_.run_deferred();  // A returned task that needed several slots may have held up the others.
  context_.outbox.report().recall_answered = true;
  context_.outbox.flush();
}

void Rebalancer::tick(Time now) {
  for (GpuQueue::Deadline first; (first = gpu_.first_deadline()).time <= now;) {
    if (first.task->borrows_gpu && gpu_.lend_while_seceded())
      lifecycle_.run_deferred();
    else
      lifecycle_.return_to_scheduler(*first.task);
  }

  review_plan(now);
  const bool roots_are_throttled = !slots_.takes_roots() && slots_.ready().size() > slots_.ready().nested_size();
  throttled_ticks_ = roots_are_throttled ? throttled_ticks_ + 1 : 0;
  if (!roots_are_throttled) return;
  if (slots_.draining() || throttled_ticks_ >= max_throttled_ticks) return_roots();
  context_.outbox.arm_tick();
}

// A worker that cannot follow its part of a plan returns all of it at once. Otherwise each task would come back only
// after it had become ready, and had waited.
void Rebalancer::review_plan(Time now) {
  const auto unstarted = [&](TaskId id) {
    const LocalTask* task = tasks_.find(id);
    return task != nullptr && task->planned && task->stage <= LocalTask::Stage::ready ? task : nullptr;
  };
  while (!planned_.empty() && unstarted(planned_.front()) == nullptr) planned_.pop_front();
  if (planned_.size() > 2 * tasks_.planned_count()) std::erase_if(planned_, std::not_fn(unstarted));
  const TaskId oldest = planned_.empty() ? TaskId::none : planned_.front();
  if (std::exchange(oldest_planned_, oldest) != oldest)
    plan_deadline_ = planned_.empty() ? never : now + max_plan_standstill;
  if (planned_.empty()) return;
  if (!slots_.draining() && !slots_.is_stalled() && now < plan_deadline_) {
    if (slots_.free_slots() == 0) context_.outbox.arm_tick();
    return;
  }
  oldest_planned_ = TaskId::none;
  plan_deadline_ = never;
  // Readers go before their inputs, so that this worker does not seem to want the results.
  for (; !planned_.empty(); planned_.pop_back()) {
    if (unstarted(planned_.back()) != nullptr) lifecycle_.return_to_scheduler(*tasks_.find(planned_.back()));
  }
}

void Rebalancer::return_roots() {
  std::vector<FutureState*> roots;
  slots_.ready().visit_backwards(false, [&](LocalTask& task) {
    if (task.level < level::nested) client::FutureTable::retain(*roots.emplace_back(task.future));
    return true;
  });
  return_all(roots);
}

// Takes over a reference to each future.
void Rebalancer::return_all(const std::vector<FutureState*>& last_first) {
  for (auto future = last_first.rbegin(); future != last_first.rend(); ++future) {
    // The reference must go before the return, or this worker would seem to want the result. Reporting the task first
    // lets it survive the release.
    reporter_.ensure_reported(**future);
    LocalTask& task = *task_of(**future);
    context_.futures.release(**future);
    lifecycle_.return_to_scheduler(task);
  }
}

}  // namespace weft::detail::worker
