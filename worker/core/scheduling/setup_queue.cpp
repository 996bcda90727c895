#include "worker/core/scheduling/setup_queue.hpp"

#include <algorithm>

namespace weft::detail::worker {

void SetupQueue::add(TaskId setup) { unfinished_.push_back(setup); }

void SetupQueue::finish(TaskId setup, const FailurePtr& failure) {
  unfinished_.erase(std::ranges::find(unfinished_, setup));
  outcomes_[setup] = failure;
}

SetupQueue::Verdict SetupQueue::check(const LocalTask& task) const {
  // A crash suspect must run alone, or a setup beside it would be suspected of the next crash too.
  if (task.is_crash_suspect() && !unfinished_.empty()) return {.must_wait = true};
  const TaskPolicy& policy = policy_of(task.policy);
  if (policy.is_setup && unfinished_.front() != task.future->id) return {.must_wait = true};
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

}  // namespace weft::detail::worker
