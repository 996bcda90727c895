#include "client/session/future_table.hpp"

#include <utility>

#include "common/base/check.hpp"
#include "common/base/happens_before.hpp"

namespace weft::detail::client {

using Fetch = FutureState::Fetch;
using Status = FutureState::Status;

Call shared_part_call(const Bytes& part, std::uint64_t hash, ResourceSet reader_needs) {
  reader_needs.gang = 0;
  return {.arguments = {.blocks = {part}},
          .policy =
              std::make_shared<const TaskPolicy>(TaskPolicy{.needs = std::move(reader_needs), .is_shared_part = true}),
          .hash = hash};
}

FutureTable::~FutureTable() {
  by_id_.for_each([this](FutureState& future) { slab_.destroy(future); });
}

FutureState& FutureTable::find_or_create(TaskId id) {
  if (FutureState* known = by_id_.find(id)) return *known;
  FutureState& future = allocate();
  future.id = id;
  by_id_.insert(id, &future);
  return future;
}

FutureState& FutureTable::acquire(TaskId id) {
  FutureState& future = find_or_create(id);
  retain(future);
  return future;
}

std::vector<FutureState*> FutureTable::acquire_and_hold(const TaskIds& ids) {
  std::vector<FutureState*> futures;
  futures.reserve(ids.size());
  for (const TaskId id : ids) hold(*futures.emplace_back(&acquire(id)));
  return futures;
}

void FutureTable::hold(FutureState& future) {
  if (future.held) return;
  future.held = true;
  outbox_.report().holds.push_back(future.id);
  outbox_.arm_tick();
}

void FutureTable::release_each(std::vector<FutureState*>& futures) {
  for (FutureState* future : std::exchange(futures, {})) release(*future);
}

// Freeing one future can free a chain of any length, so the later ones wait in a list instead of on the stack.
void FutureTable::collect(FutureState& future) {
  if (std::exchange(collecting_, true)) return to_collect_.push_back(&future);
  collect_one(future);
  while (!to_collect_.empty()) {
    FutureState& next = *to_collect_.back();
    to_collect_.pop_back();
    collect_one(next);
  }
  collecting_ = false;
}

// A future without references survives while it has a producer, or is a replica that the scheduler relies on.
void FutureTable::collect_one(FutureState& future) {
  tsan::acquire(&future.references);
  if (future.held && !disconnected_) {
    outbox_.report().releases.push_back(future.id);
    outbox_.arm_tick();
  }
  future.held = false;
  if (future.producer != nullptr) listener_->on_unreferenced(future);
  if (future.producer != nullptr || future.stored) return;
  if (future.status() == Status::resident) listener_->on_resident_destroyed(future);
  if (future.extra) {
    release_all(future.extra->futures);
    for (std::vector<FutureState*>& earlier : future.extra->earlier_futures) release_all(earlier);
  }
  if (future.has_id()) by_id_.erase(future.id);
  --size_;
  settled_ -= future.finish_order != 0;
  slab_.destroy(future);
}

TaskId FutureTable::next_id() {
  WEFT_CHECK(++last_sequence_ < std::uint64_t{1} << sequence_bits);
  return make_task_id(self_, last_sequence_);
}

void FutureTable::assign_id(FutureState& future) {
  future.id = next_id();
  future.held = true;
  by_id_.insert(future.id, &future);
}

FutureState& FutureTable::submit_to_scheduler(Call&& call, TaskSpec&& spec) {
  // Getting the ids of the inputs may report other tasks, whose rows must precede this task's.
  if (!call.inputs.empty()) spec.inputs = ensure_ids<InputIds>(call.inputs);
  if (!call.futures.empty()) spec.futures = ensure_ids(call.futures);
  FutureState& future = create();
  assign_id(future);
  if (disconnected_) {
    set_failure(future, disconnected_);
  } else {
    if (call.function != nullptr) outbox_.announce(*call.function);
    spec.id = future.id;
    spec.function = call.function != nullptr ? call.function->id : FunctionId::scatter;
    spec.arguments = std::move(call.arguments);
    spec.policy = std::move(call.policy);
    spec.hints = call.hints;
    outbox_.report().submits.push_back(std::move(spec));
    outbox_.arm_tick();
  }
  release_all(call.inputs);
  release_all(call.futures);
  return future;
}

void FutureTable::add_setup(const Function& function, Value arguments) {
  if (disconnected_) raise(*disconnected_);
  outbox_.announce(function);
  auto policy =
      std::make_shared<const TaskPolicy>(TaskPolicy{.needs = {.cpus = 0}, .setup = last_setup_, .is_setup = true});
  last_setup_ = next_id();
  outbox_.report().setups.push_back(
      {.id = last_setup_, .function = function.id, .arguments = std::move(arguments), .policy = std::move(policy)});
  outbox_.flush();
}

void FutureTable::require_setup(Call& call, TaskId setup) {
  if (call.function != nullptr && !is_join(call.function->id))
    call.policy = setup_policies_.with_setup(std::move(call.policy), setup);
}

void FutureTable::cancel(FutureState& future) {
  if (future.settled(false)) return;
  // The failure has no text, since the scheduler writes the message.
  outbox_.report().cancels.push_back({ensure_id(future), make_failure(Failure::Kind::cancelled, {})});
  outbox_.flush();
}

void FutureTable::detach(FutureState& future) {
  if (future.status() != Status::pending && !future.failed()) return;
  const TaskId id = ensure_id(future);
  outbox_.report().detached.push_back(id);
  outbox_.flush();  // The program may be about to exit.
}

void FutureTable::publish(FutureState& future, Status status) {
  if (future.finish_order == 0) {
    future.finish_order = ++last_finish_order_;
    ++settled_;
  }
  tsan::release(&future.atomic_status);
  future.set_status(status);
  for (Watcher* next = future.watchers.front(); next != nullptr;) {
    Watcher& watcher = *std::exchange(next, future.watchers.after(*next));
    if (!future.settled(watcher.needs_value)) continue;
    future.watchers.erase(watcher);
    watcher.observer->on_settled(watcher);
  }
}

void FutureTable::set_value(FutureState& future, Value&& value, std::vector<FutureState*>&& inner, Status status) {
  if (future.settled(true)) return release_all(inner);
  future.value = std::move(value);
  if (status == Status::ready && future.value.size() > tiny_value_limit && listener_ != nullptr)
    status = listener_->on_large_value(future);
  if (future.extra && future.extra->futures == inner) {
    release_all(inner);
  } else if (future.extra || !inner.empty()) {
    std::swap(future.ensure_extra().futures, inner);
    if (!inner.empty()) future.extra->earlier_futures.push_back(std::move(inner));
  }
  publish(future, status);
}

void FutureTable::set_failure(FutureState& future, FailurePtr failure) {
  if (future.settled(true)) return;
  future.ensure_extra().failure = std::move(failure);
  publish(future, Status::failed);
}

void FutureTable::receive(Orders& orders) {
  for (Result& result : orders.results) apply(result);
}

void FutureTable::apply(Result& result) {
  FutureState* found = by_id_.find(result.id);
  if (found == nullptr || found->settled(true)) return;
  FutureState& future = *found;
  if (future.fetch == Fetch::asked_scheduler) future.fetch = Fetch::none;
  if (result.kind == Result::Kind::stored) {
    FutureState::Extra& extra = future.ensure_extra();
    extra.source = result.peer;
    extra.address = std::move(result.address);
    extra.size = result.size;
    publish(future, Status::remote);
    if (future.demanded) queue_fetch(future);
    return;
  }
  if (result.kind == Result::Kind::failed) {
    set_failure(future, std::move(result.failure));
  } else if (result.kind == Result::Kind::value) {
    const bool is_worker = listener_ != nullptr;
    const bool was_remote = future.status() == Status::remote;
    const bool is_large = was_remote || result.value.size() > small_value_limit;
    // A client does not keep a value that it can fetch again.
    set_value(future, std::move(result.value),
              result.futures.empty() ? std::vector<FutureState*>{} : acquire_and_hold(result.futures),
              was_remote && !is_worker ? Status::cached : Status::ready);
    if (is_large && is_worker) report_replica(future);
  }
  end_replication(future);
}

void FutureTable::disconnect(const FailurePtr& failure) {
  if (disconnected_) return;
  disconnected_ = failure;
  outbox_.discard();
  std::vector<FutureState*> fetching = fetches_.take_all();
  by_id_.for_each([&](FutureState& future) {
    set_failure(future, failure);
    if (future.fetch == Fetch::in_flight) fetching.push_back(&future);
    future.fetch = Fetch::none;
  });
  release_all(fetching);
}

void FutureTable::demand(FutureState& future, bool is_prefetch) {
  if (future.settled(true)) return;
  future.demanded = true;
  if (!is_prefetch && !future.urgent) {
    future.urgent = true;
    if (future.fetch == Fetch::queued) future.fetch = Fetch::none;  // The future is queued again, as urgent.
  }
  if (future.status() == Status::remote) queue_fetch(future);
}

void FutureTable::queue_fetch(FutureState& future) {
  if (future.fetch != Fetch::none) return;
  if (!future.extra->address) return report_fetch_failure(future);
  future.fetch = Fetch::queued;
  retain(future);
  fetches_.push(future);
  start_fetches();
}

void FutureTable::start_fetches() {
  while (FutureState* const next = fetches_.next()) {
    FutureState& future = *next;
    FutureState::Extra& extra = *future.extra;
    const bool is_queued = future.fetch == Fetch::queued;
    // One of the references is the queue's own.
    const bool wanted = is_queued && !future.settled(true) && future.references.load(std::memory_order_relaxed) > 1;
    if (wanted && extra.address && listener_ != nullptr &&
        !listener_->may_fetch(extra.size, fetches_.bytes_in_flight(), !future.urgent))
      return;
    fetches_.pop();
    if (!wanted || !extra.address) {
      if (is_queued) future.fetch = Fetch::none;
      if (wanted) report_fetch_failure(future);
      release(future);
      continue;
    }
    future.fetch = Fetch::in_flight;
    extra.fetching_from = extra.source;
    extra.fetching_size = extra.size;
    fetches_.on_started(extra.size);
    outbox_.add_fetch({future.id, extra.address});
  }
}

void FutureTable::on_fetched(Result& result) {
  FutureState* future = by_id_.find(result.id);
  if (future == nullptr || future->fetch != Fetch::in_flight) return;
  if (result.kind == Result::Kind::value) apply(result);
  end_fetch(*future);
}

void FutureTable::on_fetch_failed(TaskId id) {
  FutureState* future = by_id_.find(id);
  if (future != nullptr && future->fetch == Fetch::in_flight) end_fetch(*future);
}

void FutureTable::end_fetch(FutureState& future) {
  future.fetch = Fetch::none;
  fetches_.on_ended(future.extra->fetching_size);
  if (!future.settled(true) && future.demanded) {
    if (future.extra->source == future.extra->fetching_from)
      report_fetch_failure(future);
    else
      queue_fetch(future);  // The scheduler has named another source in the meantime.
  }
  release(future);
  outbox_.arm_tick();
  // Deferred work comes first, since the number of ready tasks decides whether more should be prefetched.
  run_deferred();
  start_fetches();
}

// In answer, the scheduler relays the value, names another source, or has the value computed again. It announces a
// recomputed result only to the task's holders, so this process becomes one.
void FutureTable::report_fetch_failure(FutureState& future) {
  future.fetch = Fetch::asked_scheduler;
  outbox_.report().misses.push_back({future.id, future.extra->source, !future.held});
  future.held = true;
  outbox_.flush();
}

Value FutureTable::take_cached(FutureState& future) {
  future.demanded = false;
  future.set_status(Status::remote);
  return std::exchange(future.value, {});
}

void FutureTable::add_replica(TaskId id) {
  FutureState& future = find_or_create(id);
  const ScopedReference reference{*this, future};
  if (future.has_value()) {
    report_replica(future);
  } else if (!future.settled(true) && !future.replicating) {
    future.replicating = true;
    retain(future);
    demand(future);
  }
}

void FutureTable::report_replica(FutureState& future) {
  future.stored = true;
  outbox_.report().new_replicas.push_back(future.id);
  outbox_.arm_tick();
}

void FutureTable::end_replication(FutureState& future) {
  if (!future.replicating) return;
  future.replicating = false;
  release(future);
}

void FutureTable::drop_replica(TaskId id) {
  FutureState* future = by_id_.find(id);
  if (future == nullptr) return;
  const ScopedReference reference{*this, *future};
  future->stored = false;
  end_replication(*future);
}

// The future becomes `remote`, with this worker as its source and no address, so the new replica's fetch fails at once.
// The scheduler then asks the holders in turn, learns of the loss, and finds another replica or recomputes the value.
void FutureTable::lose_replica(FutureState& future) {
  const ScopedReference reference{*this, future};
  FutureState::Extra& extra = future.ensure_extra();
  extra.size = std::exchange(future.value, {}).size();
  extra.source = self_;
  extra.address = nullptr;
  // An earlier request to the scheduler was answered by running the task here, which did not reset the fetch.
  if (future.fetch == Fetch::asked_scheduler) future.fetch = Fetch::none;
  future.stored = false;
  future.set_status(Status::remote);
  add_replica(future.id);
}

}  // namespace weft::detail::client
