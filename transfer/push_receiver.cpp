#include "transfer/push_receiver.hpp"

#include <algorithm>

#include <weft/error.hpp>

#include "common/base/log.hpp"

namespace weft::detail::transfer {

std::optional<ShmHandle> PushReceiver::add_ring(Acceptor::Number connection) try {
  const std::lock_guard lock{mutex_};
  const ShmHandle handle = rings_[connection].handle();
  has_rings_ = true;
  return handle;
} catch (const Error& error) {
  log::debug("results are pushed here over TCP: {}.", error.what());
  return std::nullopt;
}

void PushReceiver::remove_ring(Acceptor::Number connection) {
  const std::lock_guard lock{mutex_};
  rings_.erase(connection);
  has_rings_ = !rings_.empty();
}

bool PushReceiver::has_pushes() const {
  const std::lock_guard lock{mutex_};
  return std::ranges::any_of(rings_, [](const auto& entry) { return !entry.second.empty(); });
}

void PushReceiver::read_all(const PushRing::Receive& receive) {
  const std::lock_guard lock{mutex_};
  for (auto& [connection, ring] : rings_) ring.read_all(receive);
}

void PushReceiver::request_wakeup(bool wanted) {
  const std::lock_guard lock{mutex_};
  for (auto& [connection, ring] : rings_) ring.request_wakeup(wanted);
}

}  // namespace weft::detail::transfer
