#include "scheduler/core/execution/early_results.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail::scheduler {
namespace {

// An input's worker reports within milliseconds, unless it is stopped or lost.
constexpr Duration max_hold_time = std::chrono::seconds{1};

}  // namespace

void EarlyResults::add(Task& task, Result result) {
  task.assignment.has_early_result = true;
  held_.insert_or_assign(task.id, Held{std::move(result), now_});
}

void EarlyResults::tick() {
  for (const auto& [id, held] : held_) {
    if (now_ - held.since >= max_hold_time) due_.push_back(id);
  }
  std::ranges::sort(due_, std::greater{});  // The oldest task is taken first.
}

std::optional<Result> EarlyResults::take_due() {
  const auto entry = held_.extract(due_.back());
  due_.pop_back();
  Task* task = entry ? graph_.find(entry.key()) : nullptr;
  if (task == nullptr || !std::exchange(task->assignment.has_early_result, false)) return std::nullopt;
  return std::move(entry.mapped().result);
}

}  // namespace weft::detail::scheduler
