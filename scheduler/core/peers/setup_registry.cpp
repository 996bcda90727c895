#include "scheduler/core/peers/setup_registry.hpp"

#include <algorithm>

namespace weft::detail::scheduler {

void SetupRegistry::validate(const Peer& sender, const TaskSpec& call) {
  const TaskPolicy& policy = policy_of(call.policy);
  if (sender.worker || origin_of(call.id) != sender.id || !policy.is_setup || policy.needs != ResourceSet{.cpus = 0} ||
      !call.inputs.empty() || !call.futures.empty() || call.function == FunctionId::scatter ||
      policy.actor_role != ActorRole::none)
    throw ProtocolError{"a setup is malformed"};
}

void SetupRegistry::add(TaskSpec call, Key key) {
  if (find(call.id) != nullptr) throw ProtocolError{"two setups have the same id"};
  const Setup& added = setups_.emplace_back(Setup{std::move(call), key});
  for (const auto& [name, worker] : workers_.by_name()) send(added.call, *worker);
}

void SetupRegistry::send_all(WorkerState& worker) {
  for (const Setup& setup : setups_) send(setup.call, worker);
}

void SetupRegistry::send(const TaskSpec& call, WorkerState& worker) {
  Orders& orders = outbox_.to(worker);
  // A worker fails a setup that has crashed too many other workers, as it would fail a task.
  crashes_.send_new_records(worker, orders);
  orders.assigns.push_back(call);
  // The worker counts a setup among its assignments, although a setup takes no slot.
  ++worker.sent;
  workers_.update(worker);
}

void SetupRegistry::drop_orphaned() {
  const auto is_orphaned = [&](const Setup& setup) { return !peers_.clients().contains(origin_of(setup.call.id)); };
  for (const Setup& setup : setups_) {
    if (!is_orphaned(setup)) continue;
    // A setup that never ends would hold up the setups of later clients.
    const FailurePtr failure =
        make_failure(Failure::Kind::cancelled, "the setup was cancelled because its client has gone.");
    for (const auto& [name, worker] : workers_.by_name()) outbox_.to(*worker).stops.push_back({setup.call.id, failure});
  }
  std::erase_if(setups_, is_orphaned);
}

// The search runs backwards, because a task names its client's latest setup.
const SetupRegistry::Setup* SetupRegistry::find(TaskId id) const {
  const auto found =
      std::find_if(setups_.rbegin(), setups_.rend(), [&](const Setup& setup) { return setup.call.id == id; });
  return found == setups_.rend() ? nullptr : &*found;
}

bool SetupRegistry::has_setup_of_other_client(PeerId client) const {
  return std::ranges::any_of(setups_, [&](const Setup& setup) { return origin_of(setup.call.id) != client; });
}

}  // namespace weft::detail::scheduler
