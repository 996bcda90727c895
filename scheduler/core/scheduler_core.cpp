#include "scheduler/core/scheduler_core.hpp"

#include <utility>

#include "scheduler/core/components.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::size_t max_notifications_per_batch = 4096;

}  // namespace

SchedulerCore::SchedulerCore(const Settings& settings) : components_{std::make_unique<Components>(settings)} {}

SchedulerCore::~SchedulerCore() = default;

PeerId SchedulerCore::add_client() {
  Peer& client = components_->peers.add_client();
  components_->outbox.open(client);
  return client.id;
}

PeerId SchedulerCore::add_worker(WorkerProfile profile, Time now) {
  Components& c = *components_;
  WorkerState& worker = c.peers.add_worker(std::move(profile), now);
  c.outbox.open(*worker.peer);
  c.workers.add(worker);
  if (c.settings.checkpointing) c.outbox.to(worker).checkpointing = true;
  c.small_results.send_limit(worker);
  c.setups.send_all(worker);
  c.repair.restart_sweep();
  return worker.id;
}

void SchedulerCore::suspend(PeerId worker) { components_->worker_loss.suspend(*components_->peers.at(worker).worker); }

void SchedulerCore::drain(PeerId worker) {
  WorkerState& state = *components_->peers.at(worker).worker;
  components_->drainer.drain(state);
  components_->actor_dispatcher.on_draining(state);
}

void SchedulerCore::set_deadline(PeerId worker, Time deadline) {
  WorkerState& state = *components_->peers.at(worker).worker;
  state.deadline = deadline;
  if (deadline != never && !state.draining)
    state.planned_end = std::max(state.planned_end.value_or(deadline), deadline);
}

void SchedulerCore::remove_peer(PeerId id, const WorkerExit& worker_exit, Time now) {
  Components& c = *components_;
  c.now = now;
  Peer& peer = c.peers.at(id);
  const bool is_client = !peer.worker;
  if (!is_client) c.worker_loss.on_exit(*peer.worker, worker_exit);
  c.requests.remove_peer(peer);
  c.cleanup.begin(peer);

  c.gangs.remove_submitter(id);
  c.relays.remove_receiver(id);
  c.loads.remove_receiver(id);
  c.compute_times.remove(id);
  c.peers.remove(id);
  // Detached tasks and actors outlive their client, and still need its setups.
  const bool may_have_actors = !c.peers.clients().empty() && !c.actors.all().empty();
  if (is_client && !has_detached_tasks() && !may_have_actors) c.setups.drop_orphaned();
  c.backlog.run();
}

void SchedulerCore::receive(PeerId sender, Report& report, Time now) {
  Components& c = *components_;
  c.now = now;
  c.reports.handle(c.peers.at(sender), report);
  c.backlog.run();
}

void SchedulerCore::set_compute_time(PeerId worker, FunctionId function, Duration total) {
  components_->compute_times.on_total(worker, components_->graph.function(function), total);
}

void SchedulerCore::set_expected_capacity(ExpectedCapacity capacity) {
  components_->expected.set_capacity(std::move(capacity));
  components_->unschedulable.on_expected_capacity_changed();
}

void SchedulerCore::expect_worker(const std::string& name, std::optional<ResourceSet> capacity) {
  components_->expected.set_starting(name, std::move(capacity));
}

bool SchedulerCore::replicate(TaskId id, std::size_t replicas) {
  Task* task = components_->graph.find(id);
  if (task == nullptr) return true;
  if (task->state == TaskState::stored) return components_->repair.replicate(*task, replicas);
  // A task that is queued for review may be about to be recomputed.
  return !task->pending() && !task->review_queued;
}

void SchedulerCore::warn(const std::string& text) { components_->outbox.warn(text); }

void SchedulerCore::give_up_on_workers(const std::string& reason) { components_->unschedulable.give_up(reason); }

void SchedulerCore::tick(Time now) {
  Components& c = *components_;
  c.now = now;
  c.unschedulable.tick();
  c.early_results.tick();
  c.shared_state_waits.tick();
  for (const Deadlock& deadlock : c.deadlocks.search()) {
    if (deadlock.lender != nullptr)
      c.lending.lend(*deadlock.lender, *deadlock.victim);
    else
      c.transitions.cancel(*deadlock.victim, make_failure(Failure::Kind::unschedulable, deadlock.message));
  }
  c.backlog.run();
  c.broadcasts.expire_turns();
  c.memory.notify_if_all_workers_full();
  // What these pools' tasks may take can change without any change of a worker.
  for (auto& [needs, pool] : c.pools.all()) {
    const bool has_size_class = !pool.ready.empty() && pool.ready.top()->in_size_class;
    if (needs.gang != 0 || needs.duration != Duration::zero() || needs.avoids_actors || has_size_class)
      c.pools.reopen(pool);
  }
  c.backfill.tick();
  c.pools.drop_empty();
  c.drainer.restart_sweeps();
  c.repair.restart_sweep();
  c.payloads.tick();
}

void SchedulerCore::set_build(std::string_view build) { components_->keys.set_build(build); }

void SchedulerCore::looked_up(Key key, const std::optional<CheckpointHit>& hit) {
  components_->checkpoint.on_lookup(key, hit);
  components_->backlog.run();
}

void SchedulerCore::loaded(const CheckpointRequests::Load& load, Value value) {
  components_->loads.on_loaded(load, std::move(value));
}

void SchedulerCore::load_failed(const CheckpointRequests::Load& load) {
  components_->checkpoint.on_load_failed(load);
  components_->backlog.run();
}

void SchedulerCore::saved(Key key, bool kept) { components_->saves.on_saved(key, kept); }

void SchedulerCore::expect_labels() { components_->labels.start(); }

void SchedulerCore::set_store_behind(bool is_behind) {
  components_->saves.set_store_behind(is_behind);
  components_->budget.request_pass();
}

void SchedulerCore::payloads_written(std::vector<SpillItem> batch, const std::string& error) {
  components_->payloads.on_written(std::move(batch), error);
  components_->budget.request_pass();
}

void SchedulerCore::schedule(Time now) {
  Components& c = *components_;
  c.now = now;
  c.budget.begin_pass();
  c.reports.apply_early_results();
  c.backlog.run();
  c.requests.serve_waiters();
  if (c.settings.checkpointing) c.checkpoint.run_pass();
  c.small_results.update_limit();
  c.drainer.continue_sweeps();
  c.trimmer.trim();
  c.repair.continue_sweep();
  c.payloads.run_pass();
  c.assignments.recall_for_lost_inputs();
  c.critical_path.update();
  c.actor_dispatcher.dispatch();
  c.dispatcher.place_ready_tasks();
  // If placement ran out of budget, the pools may still hold tasks for the idle workers.
  if (c.budget.placements_left() > 0) c.stealer.steal();
  c.planner.plan();
  if (c.backlog.empty()) c.budget.refill_steps();
}

bool SchedulerCore::wants_pass() const {
  return components_->budget.pass_requested() || components_->outbox.has_recipients() || is_behind();
}

std::vector<PeerId> SchedulerCore::take_recipients() { return components_->outbox.take_recipients(); }

Orders* SchedulerCore::next_orders(PeerId id) {
  Components& c = *components_;
  Peer* peer = c.peers.find(id);
  if (peer == nullptr || !peer->outgoing.dirty) return nullptr;
  std::vector<Result>& results = c.outbox.to(*peer).results;
  if (results.empty()) c.loads.on_results_taken(id);
  c.relays.start(*peer);
  for (std::size_t added = 0; added < max_notifications_per_batch && Outbox::has_notifications(*peer);) {
    Task* task = c.graph.find(Outbox::pop_notification(*peer));
    // A task that has lost its value since the notification notifies its holders again when it ends again.
    if (task == nullptr || !task->has_outcome()) continue;
    results.push_back(c.replicas.result_for_holder(*task, *peer));
    if (c.graph.size() > c.settings.min_tasks_to_compact) c.graph.compact(*task);
    ++added;
  }
  if (WorkerState* worker = peer->worker.get()) {
    const bool was_congested = worker->has_unsent_arguments();
    worker->unsent_argument_bytes = 0;
    if (was_congested) {
      c.workers.update(*worker);
      c.budget.request_pass();
    }
  }
  return c.outbox.finish_batch(*peer);
}

CheckpointRequests SchedulerCore::take_checkpoint_requests() {
  return std::exchange(components_->checkpoint_requests, {});
}

std::vector<SpillItem> SchedulerCore::take_payloads_to_write() { return components_->payloads.take_batch(); }

std::vector<std::string> SchedulerCore::take_warnings() { return components_->outbox.take_warnings(); }

bool SchedulerCore::is_behind() const {
  return !components_->backlog.empty() || components_->calls.has_abandoned() || components_->early_results.has_due() ||
         components_->actors.has_due() || components_->primitives.first_due() != nullptr;
}

bool SchedulerCore::drained(PeerId worker) {
  Components& c = *components_;
  const WorkerState& state = *c.peers.at(worker).worker;
  return c.drainer.is_drained(state) ||
         (c.states.count(TaskState::ready) != 0 && c.drainer.is_stalled(state, c.waits, c.now));
}

TaskCounts SchedulerCore::counts() const {
  const Components& c = *components_;
  const WorkerSet::LoadTotals& load = c.workers.load_totals();
  const auto primitive = c.graph.functions().find(FunctionId::primitive);
  const std::uint64_t requests = primitive != c.graph.functions().end() ? primitive->second.pending : 0;
  TaskCounts counts{.waiting = c.states.count(TaskState::waiting) + c.states.count(TaskState::ready) + load.unstarted -
                               requests - c.states.saved_actor_count(),
                    .running = load.running,
                    .seceded = load.seceded,
                    .held = c.graph.size() - c.primitives.requests().size()};
  for (const auto& [id, record] : c.graph.functions()) {
    counts.finished += record.finished;
    counts.failed += record.failed;
    counts.cancelled += record.cancelled;
  }
  return counts;
}

std::vector<WaitGroup> SchedulerCore::explain() const { return components_->explainer.explain(); }

const FailureLog& SchedulerCore::failures() const { return components_->failures; }

bool SchedulerCore::has_pending_tasks() const { return components_->states.pending_count() > 0; }

bool SchedulerCore::has_detached_tasks() const { return components_->detached.count() > 0; }

bool SchedulerCore::are_actors_done_for(PeerId client) const {
  return !components_->actors.has_calls_from(client) && !is_behind() && !components_->actors.has_ending();
}

bool SchedulerCore::is_saving() const { return !components_->saves.empty(); }

std::size_t SchedulerCore::unsaved_count() const { return components_->saves.unsaved_count(); }

DurableCounts SchedulerCore::durable_counts() const {
  const Components& c = *components_;
  return {.submitted = c.calls.submitted_count(), .reused = c.calls.reused_count(), .saved = c.saves.saved_count()};
}

const std::map<std::string, WorkerState*>& SchedulerCore::workers() const { return components_->workers.by_name(); }

std::optional<double> SchedulerCore::slowdown(PeerId worker) const {
  return components_->slow_workers.slowdown(worker);
}

std::size_t SchedulerCore::worker_count() const {
  return components_->workers.count(WorkerList::usable) + components_->workers.count(WorkerList::draining);
}

const std::map<FunctionId, FunctionRecord>& SchedulerCore::functions() const { return components_->graph.functions(); }

const std::map<ResourceSet, Pool>& SchedulerCore::pools() const { return components_->pools.all(); }

bool SchedulerCore::out_of_peer_ids() const { return components_->peers.out_of_ids(); }

void SchedulerCore::check_invariants() const { scheduler::check_invariants(*components_); }

}  // namespace weft::detail::scheduler
