#include "worker/core/worker_core.hpp"

#include <algorithm>
#include <utility>

#include "common/memory/spilled_value.hpp"
#include "common/protocol/task_duration.hpp"

namespace weft::detail::worker {

namespace {

bool has_started(const LocalTask& task) {
  return task.stage == LocalTask::Stage::running || (task.is_actor() && task.actor->is_built);
}

}  // namespace

WorkerCore::WorkerCore(Host& host, client::FutureTable& futures, client::Outbox& outbox, CoreSettings settings)
    : context_{host, futures, outbox, std::move(settings)} {
  futures.set_listener(this);
}

WorkerCore::~WorkerCore() { context_.futures.set_listener(nullptr); }

bool WorkerCore::secede(TaskThread& thread) {
  if (thread.top->seceded) return false;
  if (slots_.secede(thread)) {
    lifecycle_.run_deferred();
    if (slots_.free_slots() > 0) context_.outbox.flush();
  } else if (gpu_.admissible() != nullptr) {
    lifecycle_.run_deferred();
  }
  return true;
}

void WorkerCore::rejoin(TaskThread& thread) {
  if (!slots_.rejoin(thread)) lifecycle_.run_deferred();
}

void WorkerCore::yield(TaskThread& thread, bool to_new_task) {
  if (thread.slots == 0 || thread.top->seceded) return;
  const LocalTask* next = slots_.next_ready();
  slots_.yield(thread, to_new_task);
  lifecycle_.run_deferred();
  const bool is_in_vain = to_new_task && next != nullptr && slots_.next_ready() == next;
  slots_.end_yield(thread);
  lifecycle_.run_deferred();
  // The next task may need the slots or the memory of several pollers at once, which they would never yield together.
  // Seceding would pause a timeout, and that ends the polling anyway.
  if (is_in_vain && thread.state == TaskThread::State::running && policy_of(thread.top->policy).timeout == Duration{})
    secede(thread);
}

void WorkerCore::cancel(FutureState& future) {
  LocalTask* task = task_of(future);
  if (task == nullptr) return context_.futures.cancel(future);
  if (future.settled(false)) return;
  canceller_.cancel(*task, make_failure(Failure::Kind::cancelled, task->name() + " was cancelled."));
  lifecycle_.run_deferred();
}

void WorkerCore::park(TaskThread& thread, client::Wait& wait, bool has_deadline, const FutureState* runnable) {
  if (thread.top->actor == nullptr) load_.on_slot_freed(context_.host.now() - thread.resumed_at);
  slots_.park(thread, wait, has_deadline);
  // A thread that has lent its GPU must get it back before it runs anything.
  if (!thread.bottom->needs_gpu()) thread.runnable = runnable;
  // Unless threads are short, the report of the wait tells the scheduler soon enough of a task that is elsewhere.
  FutureState* first = wait.first_pending();
  if (first != nullptr && (first->producer != nullptr || limiter_.is_saturated())) limiter_.need(first);
  // The GPU idles until the scheduler knows that it can be lent.
  if (thread.bottom->needs_gpu() && thread.bottom->child_counter.count() != 0) {
    reporter_.report_wait_now(*thread.top);
    context_.outbox.flush();
  }
  lifecycle_.run_deferred();
  flush_if_running_low(slots_.free_slots() > 0);
}

void WorkerCore::on_wait_timeout(TaskThread& thread) {
  if (thread.state != TaskThread::State::parked) return;
  slots_.unpark(thread);
  lifecycle_.run_deferred();
}

void WorkerCore::enter_collective(TaskThread& thread, Collective::Kind kind, Value value) {
  enter(thread, kind, {std::move(value)});
}

void WorkerCore::end_gang(TaskThread& thread, const Outcome& outcome) {
  constexpr std::size_t max_sent_bytes = std::size_t{1} << 20;
  const bool is_sent = outcome.futures.empty() && !outcome.forwards && outcome.value.size() <= max_sent_bytes &&
                       !has_device_blocks(outcome.value);
  enter(thread, Collective::Kind::end, is_sent ? std::vector{outcome.value} : std::vector<Value>{});
}

void WorkerCore::enter(TaskThread& thread, Collective::Kind kind, std::vector<Value> values) {
  if (thread.top->stopped()) return;
  slots_.enter_collective(thread, kind);
  context_.outbox.report().collectives.push_back(
      {.id = thread.top->future->id, .kind = kind, .values = std::move(values)});
  context_.outbox.flush();
}

void WorkerCore::finish(TaskThread& thread, Outcome&& outcome) {
  LocalTask& task = *thread.top;
  memory_.on_task_finished(task, outcome.value);
  if (task.below != nullptr) {
    slots_.finish_inline(thread);
    lifecycle_.on_outcome(task, std::move(outcome));
    if (slots_.free_slots() > 0 || tasks_.has_unblocked() || slots_.has_woken_threads() || gpu_.admissible() != nullptr)
      lifecycle_.run_deferred();
    return;
  }
  const Time now = context_.event_time = context_.host.now();
  if (task.actor == nullptr) load_.on_slot_freed(now - thread.resumed_at);
  update_mean(task.stats->mean_duration, now - thread.started_at);
  slots_.finish(thread);
  lifecycle_.on_outcome(task, std::move(outcome));
  lifecycle_.run_deferred();
  context_.event_time = {};
  flush_if_running_low(thread.state == TaskThread::State::idle && has_free_slots() && !expects_pushes());
}

// An idle worker reports at once. A busy one reports when half of its queue is used up, so that the scheduler's refill
// arrives in time.
void WorkerCore::flush_if_running_low(bool is_idle) {
  const Report& report = context_.outbox.report();
  const std::size_t rows = report.results.size() + report.submits.size() + report.holds.size();
  if (rows != 0 && (is_idle || tasks_.unstarted_count() <= rows)) context_.outbox.flush();
}

// The lists are applied in the order in which Orders declares them.
void WorkerCore::receive(Orders& orders) {
  if (!exit_reason().empty()) return;
  for (const TaskId id : orders.drops) context_.futures.drop_replica(id);
  reporter_.configure(orders);
  for (Collective& collective : orders.collectives) end_collective(collective);
  for (CrashRecord& record : orders.crash_records) lifecycle_.add_crash_record(std::move(record));

  // New tasks are admitted only after the results and stops in the same batch, which may concern them.
  List<LocalTask> arrivals;
  for (TaskSpec& spec : orders.assigns) {
    if (spec.place == TaskSpec::Place::planned) rebalancer_.on_planned(spec.id);
    load_.on_assigned(is_actor_call(spec.policy) ? 0 : 1);
    lifecycle_.accept(spec, arrivals);
  }
  for (PushOrder& order : orders.pushes) pusher_.add(std::move(order));
  for (const SurvivingChild& child : orders.children) add_surviving_child(child);
  for (const TaskId id : orders.replicate) context_.futures.add_replica(id);
  context_.futures.receive(orders);
  for (const StopRequest& stop : orders.stops) {
    if (LocalTask* task = tasks_.find(stop.id)) canceller_.cancel(*task, stop.failure);
  }
  while (LocalTask* task = arrivals.front()) {
    task->move_to(nullptr);
    if (task->is_actor() && canceller_.is_handing_over())
      lifecycle_.return_to_scheduler(*task);
    else
      lifecycle_.admit(*task);
  }

  for (const StopRequest& stop : orders.interrupts) {
    if (LocalTask* task = tasks_.find(stop.id)) canceller_.stop_for_retry(*task, stop.failure);
  }
  for (const TaskId id : orders.withdrawals) {
    LocalTask* task = tasks_.find(id);
    if (task != nullptr && !has_started(*task)) lifecycle_.return_to_scheduler(*task);
  }
  for (const TaskId id : orders.actors_to_save) end_actor(id, LocalActor::Ending::save);
  for (const TaskId id : orders.actors_to_destroy) end_actor(id, LocalActor::Ending::destroy);
  for (const TaskId id : orders.needs) {
    if (LocalTask* task = tasks_.find(id)) limiter_.need(task->future);
  }
  for (const Upload& order : orders.uploads) start_upload(order);
  if (orders.recall_gpu_tasks) gpu_.set_recalled(true);
  if (orders.drain) slots_.drain();
  if (orders.all_workers_full) admission_.on_all_workers_full();
  lifecycle_.run_deferred();
  if (orders.recall != 0) rebalancer_.answer_recall(orders.recall, orders.recall_nested_only);
  if (orders.handed_over) canceller_.on_handed_over();
  if (!expects_pushes() && has_free_slots()) flush_if_running_low(true);
  context_.outbox.arm_tick();
}

void WorkerCore::end_actor(TaskId id, LocalActor::Ending ending) {
  LocalTask* task = tasks_.find(id);
  if (task == nullptr || !task->is_actor()) return;
  has_started(*task) ? lifecycle_.end_actor(*task->actor, ending) : lifecycle_.return_to_scheduler(*task);
}

void WorkerCore::on_pushed(TaskId id, Bytes value) {
  if (!exit_reason().empty()) return;
  pusher_.receive(id, std::move(value));
  lifecycle_.run_deferred();
  context_.outbox.arm_tick();
}

void WorkerCore::end_collective(Collective& collective) {
  LocalTask* task = tasks_.find(collective.id);
  if (task == nullptr || task->stage != LocalTask::Stage::running) return;
  TaskThread& thread = *task->thread;
  if (thread.top != task || thread.state != TaskThread::State::in_collective) return;
  if (collective.kind == Collective::Kind::start)
    task->gang_start = std::make_unique<Collective>(std::move(collective));
  else
    thread.gathered = std::move(collective.values);
  slots_.leave_collective(thread);
}

void WorkerCore::add_surviving_child(const SurvivingChild& child) {
  LocalTask* parent = tasks_.find(child.parent);
  if (parent == nullptr) return;
  if (!parent->surviving_children) parent->surviving_children = std::make_unique<SurvivingChildren>();
  if (parent->surviving_children->by_path.emplace(child.path, child.id).second)
    parent->surviving_children->ids.push_back(child.id);
}

void WorkerCore::start_upload(const Upload& order) {
  if (Result result = serve(order.id, Route::through_scheduler);
      is_spilled(result.value) || has_device_blocks(result.value))
    context_.host.prepare_upload(order);
  else
    upload(std::move(result), order.to);
}

Result WorkerCore::serve(TaskId id, Route route) {
  FutureState* future = context_.futures.find(id);
  if (future == nullptr || !future->has_value()) return {.id = id, .kind = Result::Kind::absent};
  // A peer may ask for a lost value after it has been computed here again, and before the scheduler has heard of the
  // new futures inside it. Through the scheduler, the value cannot overtake them.
  if (route == Route::direct && !future->futures().empty() && memory_.was_unreadable(id))
    return {.id = id, .kind = Result::Kind::absent};
  if (future->status() == FutureState::Status::resident) buffer_.touch(future->value);
  return {.id = id, .value = future->value, .futures = context_.futures.ensure_ids(future->futures())};
}

void WorkerCore::upload(Result result, PeerId to) {
  result.peer = to;
  context_.outbox.report().uploads.push_back(std::move(result));
  context_.outbox.flush();
}

Time WorkerCore::tick(Time now) {
  ++context_.tick_count;
  context_.tick_time = now;
  reporter_.report_old_tasks();
  slots_.tick();
  canceller_.tick(now);
  load_.tick(now);
  admission_.tick(now);
  rebalancer_.tick(now);
  limiter_.tick(now);
  actors_.tick();
  lifecycle_.run_deferred();
  lifecycle_.fail_unschedulable_tasks();
  // While the worker starts no root tasks, the scheduler must learn at once which of them a waiting task needs.
  reporter_.report_waits(now, !slots_.takes_roots());
  if (!tasks_.unreported().empty()) context_.outbox.arm_tick();

  const Time next = context_.outbox.tick(now);
  if (next == never || load_.is_report_due()) context_.outbox.flush();
  return std::min({next, timeouts_.next_deadline(), reporter_.next_deadline(), gpu_.first_deadline().time,
                   load_.next_deadline(), admission_.next_deadline(), limiter_.next_deadline(),
                   canceller_.next_deadline(), rebalancer_.next_deadline()});
}

void WorkerCore::shut_down(const FailurePtr& failure) {
  canceller_.cancel_all(failure);
  TaskIds replicas;
  context_.futures.for_each([&](const FutureState& future) {
    if (future.stored) replicas.push_back(future.id);
  });
  for (const TaskId id : replicas) context_.futures.drop_replica(id);
  lifecycle_.run_deferred();
}

void WorkerCore::complete_report() {
  reporter_.report_counts();
  load_.report_load();
}

void WorkerCore::on_measured(std::uint64_t resident_bytes) {
  if (context_.settings.memory_limit == 0) return;
  memory_.on_measured(resident_bytes);
  lifecycle_.run_deferred();
  lifecycle_.fail_unschedulable_tasks();
}

void WorkerCore::on_written(std::vector<SpillItem> batch, const std::string& error) {
  memory_.on_written(std::move(batch), error);
  if (error.empty()) admission_.on_disk_recovered();
  context_.outbox.arm_tick();
  lifecycle_.run_deferred();
}

void WorkerCore::on_unreadable(TaskId id, const Value& spilled) {
  FutureState* future = context_.futures.find(id);
  if (future != nullptr && future->status() == FutureState::Status::spilled && is_same_copy(future->value, spilled))
    memory_.on_unreadable(*future);
}

// A prefetch may wait for memory unless the worker is about to run out of ready tasks.
bool WorkerCore::may_fetch(std::uint64_t size, std::uint64_t bytes_in_flight, bool is_prefetch) {
  const bool needs_work =
      (slots_.free_slots() > 0 && admission_.block_reason() == MemoryAdmission::BlockReason::none) ||
      slots_.ready().size() < context_.settings.slots;
  return memory_.may_fetch(size, bytes_in_flight, is_prefetch && !needs_work);
}

MemoryUse WorkerCore::memory_use() const {
  return {.values = memory_.spillable_bytes(),
          .other = memory_.unmanaged_bytes(),
          .tight = memory_.used_bytes() > memory_.watermarks().spill,
          .can_spill = memory_.disk().healthy(),
          .changing = slots_.busy_thread_count() > 0 || !slots_.ready().empty() || memory_.disk().writing ||
                      context_.futures.fetches().unfinished() > 0};
}

void WorkerCore::check_invariants() const {
  tasks_.check_invariants();
  reporter_.check_invariants();
  pusher_.check_invariants();
  slots_.check_invariants();
  memory_.check_invariants(tasks_);
  admission_.check_invariants();
  actors_.check_invariants();
  lifecycle_.check_invariants();
}

}  // namespace weft::detail::worker
