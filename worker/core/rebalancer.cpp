#include "worker/core/rebalancer.hpp"

#include <algorithm>

namespace weft::detail::worker {
namespace {

constexpr std::uint32_t max_throttled_ticks = 10;
// After a recall has found no task that is worth moving, the worker offers none for at most this long.
constexpr Duration max_offer_pause = std::chrono::seconds{1};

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

  const bool roots_are_throttled = !slots_.takes_roots() && slots_.ready().size() > slots_.ready().nested_size();
  throttled_ticks_ = roots_are_throttled ? throttled_ticks_ + 1 : 0;
  if (!roots_are_throttled) return;
  if (slots_.draining() || throttled_ticks_ >= max_throttled_ticks) return_roots();
  context_.outbox.arm_tick();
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
