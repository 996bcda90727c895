#include "scheduler/core/events/checkpoint_handler.hpp"

namespace weft::detail::scheduler {

CheckpointHandler::CheckpointHandler(PassBudget& budget, const TaskGraph& graph, const SmallResults& small_results,
                                     CallTable& calls, SaveQueue& saves, LoadQueue& loads,
                                     PriorityInheritance& inheritance, NeededTasks& needed, ValueTransitions& values,
                                     TaskTransitions& transitions, Backlog& backlog)
    : budget_{budget},
      graph_{graph},
      small_results_{small_results},
      calls_{calls},
      saves_{saves},
      loads_{loads},
      inheritance_{inheritance},
      needed_{needed},
      values_{values},
      transitions_{transitions},
      backlog_{backlog} {}

void CheckpointHandler::on_lookup(Key key, const std::optional<CheckpointHit>& hit) {
  budget_.grant_for_rows(1);
  if (!hit || calls_.is_damaged(key)) {
    calls_.on_miss(key);
    start_runner(key);
  } else if (hit->value && small_results_.accepts(hit->size)) {
    transitions_.finish_call_with_value(key, *hit->value, {});
  } else {
    transitions_.finish_call_in_checkpoint(key, hit->size);
  }
}

void CheckpointHandler::on_load_failed(const CheckpointRequests::Load& load) {
  if (Task* task = graph_.find(load.id)) values_.on_checkpoint_damaged(*task);
  loads_.on_load_failed(load);
}

void CheckpointHandler::run_pass() {
  // The waiters do not share a runner's failure: the next may have other options, or inputs that are still available.
  for (const Key key : calls_.take_abandoned()) start_runner(key);
  backlog_.run();
  saves_.start_uploads();
  loads_.start_loads();
}

void CheckpointHandler::start_runner(Key key) {
  Task* runner = calls_.choose_runner(key);
  if (runner == nullptr) return;
  if (calls_.has_awaited_waiter(key)) {
    inheritance_.raise(*runner);
    needed_.need(*runner);
  }
  transitions_.evaluate(*runner);
}

}  // namespace weft::detail::scheduler
