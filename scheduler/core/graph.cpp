// The part of SchedulerCore that moves tasks between states, and forgets what nobody holds.

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {

using Grip = Task::Grip;

SchedulerCore::SchedulerCore(Settings settings) : settings_{settings} {}

SchedulerCore::~SchedulerCore() {
  tasks_.for_each([this](Task& task) { task_slab_.destroy(task); });
}

void SchedulerCore::set_state(Task& task, State state) {
  if (task.state == State::ready) pools_.erase(task);
  if (task.reading && state != State::ready && state != State::assigned) {
    task.reading = false;
    --readers_;
  }
  if (task.unread && state != State::stored) mark_read(task);
  if (task.runs_call && (state == State::released || state == State::failed)) leave_call(task);
  task.gate = Task::Gate::none;
  const bool was_pending = task.pending();
  --state_counts_[number(task.state)];
  ++state_counts_[number(state)];
  task.state = state;
  if (task.pending() == was_pending) return;
  const std::uint64_t change = was_pending ? -std::uint64_t{1} : 1;
  pending_count_ += change;
  task.function->pending += change;
  if (!task.root) return;
  task.function->roots_pending += change;
  task.function->roots_ended += was_pending && state != State::released;
}

void SchedulerCore::set_grip(Task& task, Grip grip) {
  const Grip before = std::exchange(task.grip, grip);
  if (before == grip) return;
  for (Task* link : task.links) {
    if (grip == Grip::values) need(*link);
    if (grip == Grip::recipe) ++link->recipes_using;
    if (before == Grip::values) unneed(*link);
    if (before == Grip::values && link->unread) mark_read(*link);
    if (before == Grip::recipe && --link->recipes_using == 0) review_later(*link);
  }
  if (grip != Grip::none) return;
  task.links.clear();
  task.input_count = 0;
  if (task.state != State::done || task.archived) task.bytes = {};
}

void SchedulerCore::need(Task& task) {
  if (task.needed_by++ == 0) review_later(task);
}

void SchedulerCore::unneed(Task& task) {
  if (--task.needed_by == 0) review_later(task);
}

void SchedulerCore::review_later(Task& task) {
  if (task.under_review) return;
  task.under_review = true;
  to_review_.push_back(&task);
}

void SchedulerCore::review(Task& task) {
  if (task.gang() != nullptr) return review_gang(task);
  if (task.needed_by == 0) {
    shelve(task);
    if (task.recipes_using == 0 && task.worker == nullptr && !task.under_review) return forget(task);
  } else if (task.gate == Task::Gate::join) {
    complete(task, State::done, nullptr);
  } else if (task.state == State::released && task.grip == Grip::recipe) {
    task.level = std::max(task.level, level::nested);  // Something that has already begun is waiting for it.
    task.counted = false;
    set_grip(task, Grip::values);
    requeue(task);
  } else if (task.state == State::released) {
    const std::string lost = task.scattered() ? "scattered data" : "the result of " + task.label();
    fail(task, make_failure(Failure::Kind::data_lost,
                            fmt::format("{} is lost: every worker that had a copy has died, and {}. Call "
                                        "client.replicate on values that must outlive a worker.",
                                        lost,
                                        task.scattered() ? "it cannot be computed again"
                                        : task.in_gang()
                                            ? "a member of a gang cannot be run again by itself"
                                            : "its recipe was dropped to stay within the scheduler's memory budget")));
  }
  account_recipe(task);
}

// Nothing needs the task's value.
void SchedulerCore::shelve(Task& task) {
  if (task.state == State::assigned) return withdraw(task);
  if (task.state == State::stored) {
    if (task.grip == Grip::none && task.recipes_using > 0 && !task.archived)
      return;  // It is where those recipes start from.
    drop_copies(task);
    unpin_contents(task);
    if (task.archived) return set_state(task, State::done);
  } else if (task.pending()) {
    disown_children(task);
    set_grip(task, Grip::recipe);
  } else {
    return;
  }
  set_state(task, State::released);
}

void SchedulerCore::forget(Task& task) {
  set_grip(task, Grip::none);
  unpin_contents(task);
  leave_parent(task);
  recipe_bytes_ -= task.charged;
  if (task.state == State::done && !task.archived) {
    if (task.extra) refuge_bytes_ -= task.extra->size;
    if (!task.extra || task.extra->size == 0) result_bytes_ -= task.bytes.size();
  }
  if (settings_.checkpointing) keys_.erase(task.id);
  --state_counts_[number(task.state)];
  tasks_.erase(task.id);
  task_slab_.destroy(task);
}

void SchedulerCore::requeue(Task& task) {
  set_state(task, State::waiting);
  task.level = std::max(task.level, level::later_root);
  if (task.missing == 0 || task.is_race()) evaluate(task);
  review_later(task);
}

// The task is waiting and, unless it is a race, no input counts it among its dependents.
void SchedulerCore::evaluate(Task& task) {
  if (task.is_race() && try_to_decide(task)) return;
  if (task.durable && !task.runs_call) return join_call(task);
  if (task.in_gang() && task.gang() == nullptr) {
    return fail(task, make_failure(Failure::Kind::data_lost,
                                   fmt::format("{} lost its worker just after its gang had finished, and cannot be run "
                                               "again by itself. Submit the gang again.",
                                               task.label())));
  }
  for (const Task* input : task.inputs()) {
    if (input->state == State::failed) return fail(task, input->extra->failure);
  }
  for (Task* input : task.inputs()) {
    if (input->has_value()) continue;
    ++task.missing;
    input->dependents.push_back(task.id);
  }
  if (task.missing == 0 && task.is_join()) return finish_join_later(task);
  for (Task* input : task.inputs()) {
    if (is_bulky(*input)) expect_reader(*input, task);
  }
  if (task.missing == 0) return task.in_gang() ? muster(task) : enqueue(task);
  task.level = std::max(task.level, level::later_root);
  if (Peer* worker = worker_to_follow(task)) assign(task, *worker);
}

void SchedulerCore::complete(Task& task, State state, const Peer* reporter) {
  set_state(task, state);
  const bool repeatable = !task.scattered() && !task.in_gang();
  set_grip(task, (state == State::stored || task.archived) && repeatable ? Grip::recipe : Grip::none);
  task.function->finished += !task.counted && !task.scattered();
  if (state == State::done && !task.archived) result_bytes_ += task.bytes.size();
  if (state == State::stored) await_readers(task);
  if (state == State::stored && task.in_gang()) (void)replicate(task.id, 2);
  if (task.fired) end_fired(task, nullptr);
  if (task.family) {
    disown_children(task);
    keep_result_for_parent(task);
  }
  tell_holders(task, reporter);
  review_later(task);
  std::vector<Task*> none;
  settle(task.dependents, 0, nullptr, none);
  if (task.runs_call) save(task);
}

void SchedulerCore::fail(Task& task, const FailurePtr& failure, const Peer* reporter) {
  if (failure->kind != Failure::Kind::cancelled && task.state != State::failed) {
    const Peer* worker = reporter != nullptr ? reporter : task.worker;
    failures_.note(task, *failure, worker != nullptr ? worker->profile.name : "", now_);
  }
  fail_each({&task}, failure);
}

void SchedulerCore::fail_each(std::vector<Task*> doomed, const FailurePtr& failure) {
  while (!doomed.empty()) {
    Task& next = *doomed.back();
    doomed.pop_back();
    if (next.state == State::failed) continue;
    if (next.worker != nullptr) mail(*next.worker).stops.push_back({next.id, failure});
    next.function->failed +=
        failure->kind != Failure::Kind::cancelled && next.pending() && !next.counted && !next.scattered();
    set_state(next, State::failed);
    next.more().failure = failure;
    if (next.fired) end_fired(next, failure.get());
    if (const std::shared_ptr<Gathering> gang = next.extra->gang) {
      gang->failure = failure;
      doomed.insert(doomed.end(), gang->members.begin(), gang->members.end());
      for (const Task* member : gang->members) {
        const std::vector<Task*> descendants = pending_descendants(*member);
        doomed.insert(doomed.end(), descendants.begin(), descendants.end());
      }
      disband(*gang);
    }
    set_grip(next, Grip::none);
    unpin_contents(next);
    disown_children(next);
    blockages_.erase(next.id);
    tell_holders(next, nullptr);
    review_later(next);
    settle(next.dependents, 0, failure, doomed);
  }
}

void SchedulerCore::raise_level(Task& task, std::uint8_t level) {
  if (task.level >= level) return;
  const bool ready = task.state == State::ready;
  if (ready) set_state(task, State::waiting);
  task.level = level;
  if (ready) enqueue(task);
}

TaskCounts SchedulerCore::counts() const {
  const Workforce::Busyness& busy = workforce_.busyness();
  TaskCounts counts{
      .waiting = state_counts_[number(State::waiting)] + state_counts_[number(State::ready)] + busy.unstarted,
      .running = busy.running,
      .seceded = busy.seceded,
      .held = tasks_.size()};
  for (const auto& [id, record] : functions_) {
    counts.finished += record.finished;
    counts.failed += record.failed;
  }
  return counts;
}

}  // namespace weft::detail
