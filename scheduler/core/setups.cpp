// The part of SchedulerCore that sends setups to workers. Each gets a setup before any task that comes after it.

#include <fmt/core.h>

#include <algorithm>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {

void SchedulerCore::add_setup(Peer& client, TaskSpec& call) {
  if (client.is_worker || tasks_.find(call.id) != nullptr) throw ProtocolError{"a setup makes no sense"};
  SetupRegistry::check(client.id, call);
  const auto is_foreign = [&](const SetupRegistry::Setup& other) { return origin_of(other.call.id) != client.id; };
  if (call.policy->setup == TaskId::none && std::ranges::any_of(setups_.all(), is_foreign)) {
    warn(
        fmt::format("setup {} runs on workers that also serve another client's tasks, which have a setup of their own. "
                    "Where the two set the same globals, the tasks of both see the later value.",
                    function(call.function).name));
  }
  const Key key = settings_.checkpointing ? key_of_call(call.function, call.arguments, call.policy) : Key{};
  const TaskSpec& added = setups_.add(std::move(call), key).call;
  for (const auto& [name, worker] : workers()) send_setup(added, *worker);
}

void SchedulerCore::send_setup(const TaskSpec& call, Peer& worker) {
  Orders& orders = mail(worker);
  // A worker fails a setup that has crashed too many others, as it would a task.
  worker.blames_known = blames_.copy_since(worker.blames_known, orders.crash_records);
  orders.assigns.push_back(call);
  // The worker counts it among its assignments, though it takes no slot.
  ++worker.sent;
  workforce_.update(worker);
}

// A task that was given to fire_and_forget outlives its client, and still needs that client's setups.
void SchedulerCore::drop_unused_setups() {
  if (has_fired_tasks()) return;
  TaskIds unused;
  for (const SetupRegistry::Setup& setup : setups_.all()) {
    if (!clients_.contains(origin_of(setup.call.id))) unused.push_back(setup.call.id);
  }
  for (const TaskId id : unused) {
    setups_.drop(id);
    // One that never ends would hold up the setups of later clients.
    const FailurePtr left =
        make_failure(Failure::Kind::cancelled, "the setup was cancelled because its client has gone.");
    for (const auto& [name, worker] : workers()) mail(*worker).stops.push_back({id, left});
  }
}

}  // namespace weft::detail
