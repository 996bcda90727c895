#include "worker/core/setup_queue.hpp"

#include <algorithm>

namespace weft::detail {

void SetupQueue::add(TaskId setup) { unfinished_.push_back(setup); }

void SetupQueue::end(TaskId setup, const FailurePtr& failure) {
  unfinished_.erase(std::ranges::find(unfinished_, setup));
  outcomes_[setup] = failure;
}

SetupQueue::Verdict SetupQueue::check(TaskId id, const TaskPolicy& policy) const {
  if (policy.is_setup && unfinished_.front() != id) return {.must_wait = true};
  if (policy.setup == TaskId::none) return {};
  if (const auto outcome = outcomes_.find(policy.setup); outcome != outcomes_.end()) {
    if (!outcome->second || policy.is_setup) return {.failure = outcome->second};
    return {.failure = with_line(*outcome->second, "The tasks that come after this setup cannot run without it.")};
  }
  if (std::ranges::find(unfinished_, policy.setup) != unfinished_.end()) return {.must_wait = true};
  // The scheduler sends a worker every setup that it has before any task, and drops only those of clients that left.
  return {.failure = make_failure(Failure::Kind::cancelled,
                                  "the task was cancelled because its client has gone, and with it the task's setup.")};
}

}  // namespace weft::detail
