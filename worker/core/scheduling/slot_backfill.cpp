#include "worker/core/scheduling/slot_backfill.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/protocol/task_duration.hpp"

namespace weft::detail::worker {
namespace {

constexpr std::size_t max_candidates = 32;

}  // namespace

LocalTask* find_backfill(const SlotScheduler& slots, const LocalTask& first, Time now) {
  // The other members of a gang hold their slots until this one starts, and a crash suspect is to run alone.
  if (first.in_gang() || first.is_crash_suspect() || slots.ready().size() == 1) return nullptr;

  // Tasks that were let in as short ones count as ended, or each could make room for the next.
  std::vector<std::pair<Duration, std::uint32_t>> remainders;
  for (const TaskThread& thread : slots.holders()) {
    // A task that has resumed is likely to wait again soon, however long it takes in all.
    const bool has_resumed = thread.resumed_at > thread.started_at;
    const Duration estimate = has_resumed ? Duration::zero() : thread.bottom->estimate();
    const Duration elapsed = now - (has_resumed ? thread.resumed_at : thread.started_at);
    const bool is_short = thread.in_grace || (thread.backfilled && !has_overrun(estimate, elapsed));
    remainders.emplace_back(is_short ? Duration::zero() : expected_remainder(estimate, elapsed), thread.slots);
  }
  std::ranges::sort(remainders);
  Duration gap{};
  std::uint32_t free_then = slots.free_slots();
  for (auto next = remainders.begin(); next != remainders.end() && free_then < first.cpus; ++next) {
    gap = next->first;
    free_then += next->second;
  }

  LocalTask* found = nullptr;
  std::size_t candidates_left = max_candidates;
  slots.ready().visit(!slots.takes_roots(), [&](LocalTask& task) {
    if (task.cpus <= slots.free_slots() &&
        (expected_duration(task.estimate()) <= gap || task.cpus + first.cpus <= free_then))
      found = &task;
    return found == nullptr && --candidates_left > 0;
  });
  return found;
}

}  // namespace weft::detail::worker
