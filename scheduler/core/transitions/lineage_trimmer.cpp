#include "scheduler/core/transitions/lineage_trimmer.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_replicating = 8;

}  // namespace

void LineageTrimmer::trim() {
  const std::uint64_t budget = settings_.lineage_budget;
  if (lineage_.bytes() <= budget / 2 && replicating_.empty()) return;
  while (exceeds(budget / 2) && lineage_.has_candidates()) {
    if (replicating_.size() >= max_replicating && !exceeds(budget)) break;
    Task& task = lineage_.pop_candidate();
    if (exceeds(budget)) {
      lineage_.drop(task);
    } else {
      task.extra->lineage_dropped = true;
      graph_.retain(*replicating_.emplace_back(&task));
    }
  }
  std::erase_if(replicating_, [&](Task* task) {
    if (task->state == TaskState::stored && !replicas_.replicate(*task, 2)) return false;
    lineage_.drop(*task);
    graph_.release(*task);
    return true;
  });
  backlog_.run();
}

// The count of bytes is accurate only when no review is queued, so the backlog runs first.
bool LineageTrimmer::exceeds(std::uint64_t limit) {
  backlog_.run();
  return !graph_.has_reviews() && lineage_.bytes() > limit;
}

}  // namespace weft::detail::scheduler
