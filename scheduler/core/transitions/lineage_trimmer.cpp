#include "scheduler/core/transitions/lineage_trimmer.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_replicating = 64;

}  // namespace

void LineageTrimmer::trim() {
  drop_unkeepable_payloads();
  const std::uint64_t budget = settings_.lineage_budget;
  if (lineage_.bytes() <= budget / 2 && replicating_.empty()) return;
  while (exceeds(budget / 2) && lineage_.has_candidates()) {
    if (replicating_.size() >= max_replicating && !exceeds(budget)) break;
    Task& task = lineage_.pop_candidate();
    if (exceeds(budget)) {
      lineage_.drop(task);
      repair_.watch(task);
    } else {
      task.extra->lineage_dropped = true;
      graph_.retain(*replicating_.emplace_back(&task));
    }
  }
  std::erase_if(replicating_, [&](Task* task) {
    if (task->state == TaskState::stored && !repair_.protect(*task)) return false;
    lineage_.drop(*task);
    repair_.watch(*task);
    graph_.release(*task);
    return true;
  });
  backlog_.run();
}

void LineageTrimmer::drop_unkeepable_payloads() {
  for (std::size_t left = settings_.steps_per_pass; left > 0; --left) {
    Task* task = payloads_.find_unkeepable();
    if (task == nullptr) return;
    if (!task->pending()) {
      if (task->state == TaskState::stored) lineage_.on_replicas_dropped(*task);
      states_.set_pin_mode(*task, Task::PinMode::none);
      graph_.queue_review(*task);
      if (task->state == TaskState::stored) repair_.watch(*task);
    }
    payloads_.update(*task);
  }
}

// The count of bytes is accurate only when no review is queued, so the backlog runs first.
bool LineageTrimmer::exceeds(std::uint64_t limit) {
  backlog_.run();
  return !graph_.has_reviews() && lineage_.bytes() > limit;
}

}  // namespace weft::detail::scheduler
