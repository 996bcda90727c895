// The part of SchedulerCore that completes joins. To the rest of the graph they are tasks with inputs, but no worker
// ever sees one, so the values of those inputs stay where they are.

#include <algorithm>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {

// A `first_of` is decided once one of its inputs has ended.
bool SchedulerCore::try_to_decide(Task& race) {
  const std::span<Task* const> inputs = race.inputs();
  const auto winner = std::ranges::find_if(inputs, [](const Task* input) { return input->state >= State::stored; });
  if (winner == inputs.end()) return false;
  const auto position = static_cast<std::size_t>(winner - inputs.begin());
  race.bytes = {Bytes{&position, sizeof position}};
  finish_join_later(race);
  return true;
}

// Its review completes it. Doing so here would recurse along a chain of joins, which may have any length.
void SchedulerCore::finish_join_later(Task& join) {
  join.gate = Task::Gate::join;
  review_later(join);
}

}  // namespace weft::detail
