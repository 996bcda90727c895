#include "worker/core/reporting/result_pusher.hpp"

#include <algorithm>
#include <utility>

#include "common/base/check.hpp"
#include "common/memory/spilled_value.hpp"

namespace weft::detail::worker {

void ResultPusher::add(PushOrder order) {
  context_.host.prepare_push(*order.address);
  const FutureState* future = context_.futures.find(order.id);
  LocalTask* task = future != nullptr ? task_of(*future) : nullptr;
  if (task == nullptr) {
    // The task has ended already, and its reader may now depend on the report.
    if (future != nullptr) push(*future, *order.address);
    return context_.outbox.flush();
  }
  task->has_pushes = true;
  auto& addresses = receivers_[order.id];
  if (std::ranges::none_of(addresses, [&](const AddressPtr& known) { return *known == *order.address; }))
    addresses.push_back(std::move(order.address));
}

void ResultPusher::carry_out(const FutureState& future) {
  const auto entry = receivers_.extract(future.id);
  for (const AddressPtr& address : entry.mapped()) push(future, *address);
}

// The futures inside a value must reach the scheduler before another worker uses them, so such a value is not pushed.
void ResultPusher::push(const FutureState& future, const std::string& address) {
  const Value& value = future.value;
  if (future.has_value() && value.blocks.empty() && value.head.size() < push_limit && future.futures().empty() &&
      !is_spilled(value))
    context_.host.push(address, future.id, value.head);
}

// The value is no replica: the scheduler does not know of it, and it is dropped with its last reader.
void ResultPusher::receive(TaskId id, Bytes value) {
  FutureState* future = context_.futures.find(id);
  if (future != nullptr && future->status() == FutureState::Status::pending && future->held &&
      future->producer == nullptr && !future->replicating)
    context_.futures.set_value(*future, {std::move(value)}, {});
}

void ResultPusher::check_invariants() const {
  for (const auto& [id, addresses] : receivers_) {
    const FutureState* future = context_.futures.find(id);
    WEFT_CHECK(future != nullptr && task_of(*future) != nullptr && task_of(*future)->has_pushes);
  }
}

}  // namespace weft::detail::worker
