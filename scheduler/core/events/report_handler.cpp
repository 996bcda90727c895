#include "scheduler/core/events/report_handler.hpp"

#include "common/protocol/task_duration.hpp"
#include "scheduler/core/records/gang.hpp"

namespace weft::detail::scheduler {

ReportHandler::ReportHandler(const Time& now, PassBudget& budget, Outbox& outbox, WorkerSet& workers, CrashLog& crashes,
                             TaskGraph& graph, Families& families, WaitTable& waits, DetachedTasks& detached,
                             Drainer& drainer, GangTable& gangs, Assignments& assignments, EarlyResults& early_results,
                             PriorityInheritance& inheritance, NeededTasks& needed, ValueTransitions& values,
                             TaskTransitions& transitions, ComputeTimes& compute_times, WorkStealer& stealer,
                             GpuLending& lending, ActorTable& actors, ActorHandler& actor_events,
                             PrimitiveHandler& primitives, SubmissionHandler& submissions, TransferHandler& transfers)
    : now_{now},
      budget_{budget},
      outbox_{outbox},
      workers_{workers},
      crashes_{crashes},
      graph_{graph},
      families_{families},
      waits_{waits},
      detached_{detached},
      drainer_{drainer},
      gangs_{gangs},
      assignments_{assignments},
      early_results_{early_results},
      inheritance_{inheritance},
      needed_{needed},
      values_{values},
      transitions_{transitions},
      compute_times_{compute_times},
      stealer_{stealer},
      lending_{lending},
      actors_{actors},
      actor_events_{actor_events},
      primitives_{primitives},
      submissions_{submissions},
      transfers_{transfers} {}

void ReportHandler::handle(Peer& sender, Report& report) {
  budget_.grant_for_rows(report.submits.size() + report.results.size() + report.releases.size());
  const bool has_worker_rows = report.load || report.recall_answered || !report.new_replicas.empty() ||
                               !report.task_counts.empty() || !report.results.empty() || !report.uploads.empty();
  if (has_worker_rows && !sender.worker) throw ProtocolError{"a client reported as a worker"};

  for (FunctionName& row : report.functions) {
    FunctionRecord& function = graph_.function(row.id);
    function.name = std::move(row.name);
    function.schema = std::move(row.schema);
  }
  for (TaskSpec& spec : report.setups) submissions_.submit_setup(sender, spec);
  for (TaskSpec& spec : report.submits) submissions_.submit(sender, spec);
  for (const TaskId id : report.holds) transfers_.on_hold(sender, id);
  for (const TaskId id : report.detached) {
    if (Task* task = graph_.find(id)) detached_.detach(*task);
  }
  for (const TaskId id : report.started) {
    if (Task* task = graph_.find_on(sender, id)) task->assignment.started = true;
  }
  for (const TaskId id : report.built_actors) {
    if (Task* task = graph_.find_on(sender, id)) actor_events_.on_built(*task);
  }
  for (const TaskId id : report.forwarding) {
    if (Task* task = graph_.find_on(sender, id)) on_forwarding(*task);
  }
  for (const TaskId id : report.unresponsive) {
    if (Task* task = graph_.find_on(sender, id)) on_unresponsive(*task);
  }
  for (const StopRequest& request : report.cancels) on_cancel(request);
  for (Collective& collective : report.collectives) gangs_.on_collective(sender, collective);
  for (const StopRequest& row : report.member_failures) {
    if (Task* task = graph_.find_on(sender, row.id)) on_member_failure(*task, row.failure);
  }
  for (Result& result : report.results) on_result(sender, result);
  for (Result& saved : report.saved_actors) {
    if (Task* task = graph_.find_on(sender, saved.id)) actor_events_.on_saved(*task, saved);
  }
  for (const TaskId id : report.retries) {
    if (Task* task = graph_.find_on(sender, id)) on_returned(*task, true);
  }
  for (const TaskId id : report.returns) {
    if (Task* task = graph_.find_on(sender, id)) on_returned(*task, false);
  }
  for (const TaskId id : report.new_replicas) values_.add_replica(*sender.worker, id);
  for (const FetchFailure& failure : report.misses) transfers_.on_fetch_failure(sender, failure);
  for (Result& upload : report.uploads) transfers_.on_upload(*sender.worker, upload);
  for (TaskWait& wait : report.waits) {
    if (Task* task = graph_.find_on(sender, wait.id)) {
      on_wait(*task, wait);
      if (task->is_actor_call()) update_wait_of_actor(*task);
    }
  }
  for (const TaskId id : report.needs) {
    if (Task* task = graph_.find(id)) on_needed(*task);
  }
  for (const TaskId id : report.releases) {
    if (Task* task = graph_.find(id)) graph_.drop_hold(sender, *task);
  }
  if (sender.worker) on_counts_and_load(*sender.worker, report);
}

void ReportHandler::on_forwarding(Task& task) {
  Assignments::unreserve(task);
  if (!task.is_actor_call() || !task.pending()) return;
  task.assignment.started = true;
  if (actors_.is_current(task)) waits_.erase(ActorTable::actor_of(task).id);
  actors_.on_call_forwarding(task);
}

void ReportHandler::on_unresponsive(Task& task) {
  drainer_.hand_over(*task.worker());
  // A member of a gang may be stuck only because the worker of another member has died.
  if (task.gang() != nullptr && task.gang()->lost_a_worker) return;
  task.ensure_extra().history.was_on_lost_worker = true;
  crashes_.record_unresponsive(task);
}

void ReportHandler::on_cancel(const StopRequest& request) {
  Task* task = graph_.find(request.id);
  if (task == nullptr) return;
  const FailurePtr& failure = request.failure;
  transitions_.cancel(*task,
                      failure->text.empty() ? make_failure(failure->kind, task->name() + " was cancelled.") : failure);
}

void ReportHandler::on_member_failure(Task& member, const FailurePtr& failure) {
  if (member.gang() != nullptr)
    gangs_.abort_try(*member.gang(), failure);
  else if (member.pending())
    transitions_.fail(member, failure);
}

void ReportHandler::on_result(Peer& sender, Result& result) {
  if (result.kind == Result::Kind::absent) throw ProtocolError{"a task ended without a result"};
  Task* task = graph_.find_on(sender, result.id);
  if (task != nullptr && task->pending() && !task->already_counted)
    compute_times_.on_result(sender.id, *task->function);
  if (task != nullptr && early_results_.hold(*task, result)) return;
  apply_result(*sender.worker, task, result);
  if (early_results_.has_due()) apply_early_results();
}

void ReportHandler::apply_early_results() {
  while (early_results_.has_due() && budget_.take_step()) {
    std::optional<Result> result = early_results_.take_due();
    if (!result) continue;
    Task& task = graph_.at(result->id);
    WorkerState& worker = *task.worker();

    apply_result(worker, &task, *result);
    workers_.update(worker);
  }
}

// `task` is null if the task is not on this worker.
void ReportHandler::apply_result(WorkerState& worker, Task* task, Result& result) {
  if (task != nullptr) {
    if (task->assignment.reserving && result.kind != Result::Kind::failed)
      update_mean(task->function->mean_duration, now_ - task->assignment.since);
    if (task->is_actor()) actors_.on_unbuilt(actors_.at(*task));
    assignments_.remove(*task);
  }
  if (task == nullptr || task->state != TaskState::assigned) {
    if (result.kind == Result::Kind::stored) outbox_.to(worker).drops.push_back(result.id);
    return;
  }
  if (result.kind == Result::Kind::failed) return transitions_.fail(*task, result.failure, &worker);
  if (task->gang() != nullptr)
    return transitions_.fail(
        *task, make_failure(Failure::Kind::threw, task->description() + " ended before the rest of its gang."));

  worker.tasks_finished += !task->already_counted;
  if (result.kind == Result::Kind::value)
    transitions_.finish_with_value(*task, std::move(result.value), std::move(result.futures), &worker);
  else
    transitions_.finish_on_worker(*task, result.size, std::move(result.futures), worker);
}

// The task has left its worker without a result. With `failed`, a try has failed and the task has retries left.
void ReportHandler::on_returned(Task& task, bool failed) {
  if (task.pending() && (task.is_actor() || task.is_actor_call())) actor_events_.on_returned(task);
  assignments_.remove(task);
  if (task.state != TaskState::assigned) return;
  const bool in_gang = task.gang() != nullptr;  // GangTable counts the failed tries of a gang's members.
  if (primitives_.loses_items(task, !in_gang && !failed))
    primitives_.report_lost_items(task, failed ? "its try failed" : "its try was given up");
  if (!in_gang) task.was_returned = !failed;
  if (!in_gang && failed) ++task.ensure_extra().history.failures;
  if (in_gang || failed) {
    // The children's work may be the cause of the failure, so the next try starts without them.
    transitions_.cancel_descendants(task);
    families_.unlink_children(task);
  }
  transitions_.requeue(task);
}

void ReportHandler::on_wait(Task& task, TaskWait& wait) {
  if (wait.on.empty()) {
    waits_.erase(task.id);
    return;
  }
  task.assignment.started = true;
  for (const TaskId id : wait.on) {
    if (const Task* awaited = graph_.find(id)) inheritance_.raise(*awaited);
  }
  // One of the tasks is enough for the wait to end.
  for (const TaskId id : wait.on) {
    Task* awaited = graph_.find(id);
    if (awaited == nullptr || awaited->has_outcome()) continue;
    needed_.need(*awaited);
    break;
  }
  if (task.needs().gpus != 0) lending_.on_holder_waits(*task.worker());
  waits_[task.id] = {std::move(wait.on), wait.may_give_up, now_};
}

// An actor waits for as long as its present call does, with all that it has reserved.
void ReportHandler::update_wait_of_actor(const Task& call) {
  if (!call.pending() || !actors_.is_current(call)) return;
  const Task& actor = ActorTable::actor_of(call);
  if (!actor.assignment.reserving) return;
  waits_.erase(actor.id);
  if (!waits_.contains(call.id)) return;
  waits_[actor.id] = {{call.id}, false, now_};
  if (actor.needs().gpus != 0) lending_.on_holder_waits(*actor.worker());
}

void ReportHandler::on_needed(Task& task) {
  inheritance_.raise(task);
  needed_.need(task);
}

void ReportHandler::on_counts_and_load(WorkerState& worker, const Report& report) {
  for (const auto& counts : report.task_counts) {
    FunctionRecord& record = graph_.function(counts.function);
    record.finished += counts.finished;
    record.failed += counts.failed;
    record.cancelled += counts.cancelled;
    compute_times_.on_counts(worker.id, record, counts);
    transitions_.count_unreported_failures(counts.failed);
    if (counts.mean_duration != Duration::zero()) record.mean_run_time = counts.mean_duration;
    worker.tasks_finished += counts.finished;
  }
  if (report.load) workers_.set_load(worker, *report.load);
  if (report.recall_answered) stealer_.end_recall(worker);
  workers_.update(worker);
}

}  // namespace weft::detail::scheduler
