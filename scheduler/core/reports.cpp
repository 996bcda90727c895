// The part of SchedulerCore that takes in what clients and workers report.

#include <fmt/core.h>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

// A future can outlast its task's record only inside a task that was cancelled, or a value that was replaced.
FailurePtr forgotten() {
  return make_failure(Failure::Kind::data_lost,
                      "a future refers to a task that the scheduler has forgotten, because what held it was cancelled "
                      "or lost. Submit that task again.");
}

}  // namespace

void SchedulerCore::receive(PeerId sender, Report& report, Time now) {
  now_ = now;
  // Rows pay their own way, or a busy cluster would leave more to each pass than that takes.
  steps_left_ += 4 * (report.submits.size() + report.results.size() + report.releases.size());
  take_rows(*peers_.at(sender), report);
  catch_up();
}

void SchedulerCore::take_rows(Peer& sender, Report& report) {
  const bool speaks_as_worker = report.load || report.recall_answered || !report.copies.empty() ||
                                !report.task_counts.empty() || !report.results.empty() || !report.uploads.empty();
  if (speaks_as_worker && !sender.is_worker) throw ProtocolError{"a client reported as a worker"};

  for (FunctionName& row : report.functions) function(row.id).name = std::move(row.name);
  for (TaskSpec& spec : report.setups) add_setup(sender, spec);
  for (TaskSpec& spec : report.submits) submit(sender, spec);
  for (const TaskId id : report.holds) hold(sender, id, true);
  for (const TaskId id : report.fired) fire(id);
  for (const TaskId id : report.started) {
    if (Task* task = task_on(sender, id)) task->started = true;
  }
  for (const TaskId id : report.forwarding) {
    if (Task* task = task_on(sender, id)) unreserve(*task);
  }
  for (const TaskId id : report.unresponsive) {
    // A member of a gang may be stuck only because another has died.
    Task* task = task_on(sender, id);
    if (task == nullptr || (task->gang() != nullptr && task->gang()->lost_a_worker)) continue;
    task->troubled = true;
    blames_.charge_for_replacement(*task);
  }
  for (const StopRequest& stop : report.cancels) {
    Task* task = tasks_.find(stop.id);
    if (task == nullptr) continue;
    cancel(*task, stop.failure->text.empty() ? make_failure(stop.failure->kind, task->label() + " was cancelled.")
                                             : stop.failure);
  }
  for (Collective& meeting : report.collectives) take_meeting(sender, meeting);
  for (const StopRequest& setback : report.member_failures) {
    Task* task = task_on(sender, setback.id);
    if (task != nullptr && task->gang() != nullptr)
      break_up(*task->gang(), setback.failure);
    else if (task != nullptr && task->pending())
      fail(*task, setback.failure);
  }
  for (Result& result : report.results) take_result(sender, result);
  for (const TaskId id : report.retries) take_back(sender, id, true);
  for (const TaskId id : report.returns) take_back(sender, id, false);
  for (const TaskId id : report.copies) add_copy(sender, id);
  for (const FetchFailure& miss : report.misses) take_miss(sender, miss);
  for (Result& upload : report.uploads) take_upload(sender, upload);
  for (TaskWait& waiting : report.waits) note_wait(sender, waiting);
  for (const TaskId id : report.releases) release(sender, id);
  for (const FunctionCounts& tally : report.task_counts) {
    FunctionRecord& record = function(tally.function);
    record.finished += tally.finished;
    record.failed += tally.failed;
    sender.tasks_finished += tally.finished;
  }
  if (!sender.is_worker) return;
  if (report.load) workforce_.set_load(sender, *report.load);
  if (report.recall_answered && std::exchange(sender.recalling, false)) --recalls_under_way_;
  workforce_.update(sender);
}

FunctionRecord& SchedulerCore::function(FunctionId id) {
  if (last_function_ == nullptr || last_function_->id != id)
    last_function_ = &functions_.try_emplace(id, FunctionRecord{id}).first->second;
  return *last_function_;
}

Task* SchedulerCore::task_on(const Peer& worker, TaskId id) const {
  Task* task = tasks_.find(id);
  return task != nullptr && task->worker == &worker ? task : nullptr;
}

void SchedulerCore::submit(Peer& sender, TaskSpec& spec) {
  if (origin_of(spec.id) != sender.id || spec.id <= sender.last_submitted)
    throw ProtocolError{"a task has an id that is not its submitter's next"};
  const bool already_there = spec.place != TaskSpec::Place::anywhere;
  if (already_there && !(sender.is_worker && policy_of(spec.policy).needs.plain()))
    throw ProtocolError{"a task claims a place that it cannot have"};

  if (spec.function == FunctionId::scatter && policy_of(spec.policy).needs.gang != 0)
    throw ProtocolError{"data claims to be in a gang"};
  if (spec.policy && spec.policy->is_setup) throw ProtocolError{"a task claims to be a setup"};
  if (is_join(spec.function) &&
      (spec.policy || already_there || (spec.function == FunctionId::first_of && spec.inputs.empty())))
    throw ProtocolError{"a join makes no sense"};

  decltype(Task::links) links;
  bool links_are_whole = true;
  for (const TaskIds* ids : {&spec.inputs, &spec.futures}) {
    for (const TaskId id : *ids) {
      Task* link = tasks_.find(id);
      const Peer* origin = link == nullptr ? find_peer(origin_of(id)) : nullptr;
      if (link == nullptr && (origin_of(id) == PeerId::none || number(origin_of(id)) > last_peer_ ||
                              (origin != nullptr && id > origin->last_submitted))) {
        throw ProtocolError{"a task refers to one that was never submitted"};
      }
      links_are_whole &= link != nullptr;
      links.push_back(link);
    }
  }

  Task& task = task_slab_.make();
  if (links_are_whole && !links.empty()) {
    task.links = std::move(links);
    task.input_count = static_cast<std::uint32_t>(spec.inputs.size());
  }
  task.id = sender.last_submitted = spec.id;
  task.function = &function(spec.function);
  task.policy = std::move(spec.policy);
  task.bytes = std::move(spec.arguments);
  task.level = spec.level;
  task.counted = spec.place == TaskSpec::Place::finished;
  task.root = spec.path == TaskPath::none;
  task.held_by_submitter = true;
  task.needed_by = 1;
  tasks_.insert(task.id, &task);
  ++state_counts_[number(task.state)];
  set_state(task, already_there ? State::assigned : State::waiting);
  set_grip(task, Task::Grip::values);
  if (already_there) attach(task, sender);

  durable_counts_.submitted += task.policy && task.policy->durable;
  if (settings_.checkpointing) make_key(task);
  if (task.in_gang()) enlist(sender, task);
  if (!links_are_whole) return fail(task, forgotten());
  if (spec.path != TaskPath::none && task.pending()) adopt(sender, task, spec);
  if (task.state != State::waiting) return;
  if (task.needs().gpus > 1)
    return fail(task, make_failure(Failure::Kind::unschedulable, task.label() + " " + task.needs().too_many_gpus()));
  if (task.scattered()) {
    if (task.bytes.size() <= small_value_limit) {
      pin_contents(task, std::move(spec.futures));
      return complete(task, State::done, nullptr);
    }
    task.policy = std::make_shared<const TaskPolicy>(TaskPolicy{.needs = {.cpus = 0, .workers = task.needs().workers}});
  }
  evaluate(task);
}

void SchedulerCore::hold(Peer& sender, TaskId id, bool tell_now) {
  Task* task = tasks_.find(id);
  if (task == nullptr) {
    mail(sender).results.push_back({.id = id, .kind = Result::Kind::failed, .failure = forgotten()});
    return;
  }
  if (sender.holds[id]++ == 0) task->more().holders.push_back(sender.id);
  need(*task);
  if (tell_now && !task->pending()) tell(sender, id);
}

void SchedulerCore::release(Peer& sender, TaskId id) {
  Task* task = tasks_.find(id);
  if (task == nullptr) return;
  if (origin_of(id) == sender.id && task->held_by_submitter) {
    task->held_by_submitter = false;
    return unneed(*task);
  }
  const auto found = sender.holds.find(id);
  if (found == sender.holds.end()) return;
  if (--found->second == 0) {
    sender.holds.erase(found);
    std::erase(task->extra->holders, sender.id);
  }
  unneed(*task);
}

void SchedulerCore::fire(TaskId id) {
  Task* task = tasks_.find(id);
  if (task == nullptr || task->fired || task->has_value()) return;
  task->fired = true;
  ++fired_count_;
  need(*task);
  if (task->state == State::failed) end_fired(*task, task->extra->failure.get());
}

void SchedulerCore::end_fired(Task& task, const Failure* failure) {
  task.fired = false;
  --fired_count_;
  unneed(task);
  drop_unused_setups();
  if (failure == nullptr || failure->kind == Failure::Kind::cancelled || now_ < next_fired_warning_) return;
  next_fired_warning_ = now_ + std::chrono::milliseconds{100};  // The status page has them all.
  warn(fmt::format("{}, which was given to fire_and_forget, failed: {}", task.label(), failure->text));
}

void SchedulerCore::take_result(Peer& worker, Result& result) {
  if (result.kind == Result::Kind::absent) throw ProtocolError{"a task ended without a result"};
  Task* found = task_on(worker, result.id);
  if (found != nullptr) detach(*found);
  if (found == nullptr || found->state != State::assigned) {
    if (result.kind == Result::Kind::stored) mail(worker).drops.push_back(result.id);
    return;
  }
  Task& task = *found;
  if (result.kind == Result::Kind::failed) return fail(task, result.failure, &worker);
  if (task.gang() != nullptr)
    return fail(task, make_failure(Failure::Kind::threw, task.label() + " ended before the rest of its gang."));

  worker.tasks_finished += !task.counted;
  pin_contents(task, std::move(result.futures));

  if (result.kind == Result::Kind::value) {
    task.bytes = std::move(result.value);
    complete(task, State::done, &worker);
  } else {
    Task::Extra& extra = task.more();
    extra.size = result.size;
    extra.copies.push_back(&worker);
    worker.stored.insert(task.id);
    worker.stored_bytes += extra.size;
    complete(task, State::stored, &worker);
  }
}

void SchedulerCore::take_back(Peer& worker, TaskId id, bool failed) {
  Task* task = task_on(worker, id);
  if (task == nullptr) return;
  detach(*task);
  if (task->state != State::assigned) return;
  if (task->gang() != nullptr) {
    cancel_descendants(*task);
    disown_children(*task);
    return requeue(*task);
  }
  task->moved = !failed;
  if (failed) {
    ++task->failures;
    cancel_descendants(*task);
    disown_children(*task);  // What they did may be why it failed, so the next try starts afresh.
  }
  requeue(*task);
}

void SchedulerCore::note_wait(Peer& worker, TaskWait& waiting) {
  Task* task = task_on(worker, waiting.id);
  if (task == nullptr) return;
  if (waiting.on.empty()) return static_cast<void>(blockages_.erase(waiting.id));
  task->started = true;
  for (const TaskId id : waiting.on) {
    if (Task* awaited = tasks_.find(id)) urge(*awaited);
  }
  blockages_[waiting.id] = {std::move(waiting.on), waiting.may_give_up, now_};
}

}  // namespace weft::detail
