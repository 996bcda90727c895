#include "scheduler/core/setup_registry.hpp"

#include <algorithm>

namespace weft::detail {

void SetupRegistry::check(PeerId sender, const TaskSpec& call) {
  const TaskPolicy& policy = policy_of(call.policy);
  if (origin_of(call.id) != sender || !policy.is_setup || policy.needs != ResourceSet{.cpus = 0} ||
      !call.inputs.empty() || !call.futures.empty() || call.function == FunctionId::scatter)
    throw ProtocolError{"a setup makes no sense"};
}

const SetupRegistry::Setup& SetupRegistry::add(TaskSpec call, Key key) {
  if (find(call.id) != nullptr) throw ProtocolError{"two setups have the same id"};
  return setups_.emplace_back(Setup{std::move(call), key});
}

void SetupRegistry::drop(TaskId id) {
  std::erase_if(setups_, [&](const Setup& setup) { return setup.call.id == id; });
}

// Tasks ask for their client's last one.
const SetupRegistry::Setup* SetupRegistry::find(TaskId id) const {
  const auto found =
      std::find_if(setups_.rbegin(), setups_.rend(), [&](const Setup& setup) { return setup.call.id == id; });
  return found == setups_.rend() ? nullptr : &*found;
}

}  // namespace weft::detail
