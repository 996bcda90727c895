#include "tests/e2e/faults/relay.hpp"

#include <system_error>

namespace e2e {

Relay::Relay(int server_port) : acceptor_{[this, server_port] { accept_all(server_port); }} {}

std::string Relay::transcript() const {
  const std::lock_guard lock{mutex_};
  return transcript_;
}

void Relay::inject(const std::string& bytes) const {
  const std::lock_guard lock{mutex_};
  for (const Link& link : links_) link.server.send(bytes);
}

void Relay::stop() {
  if (stopping_.exchange(true)) return;
  acceptor_.join();
  for (const Link& link : links_) {
    link.peer.hang_up();
    link.server.hang_up();
  }
  for (std::thread& forwarder : forwarders_) forwarder.join();
  // Only closing resets a peer that is blocked in sending.
  links_.clear();
}

void Relay::accept_all(int server_port) {
  while (!stopping_) {
    std::optional<Connection> peer = listener_.accept(20ms);
    if (!peer) continue;
    const std::lock_guard lock{mutex_};
    try {
      links_.push_back({std::move(*peer), Connection{server_port}});
    } catch (const std::system_error&) {
      continue;  // The server is gone, and the peer sees its connection close.
    }
    const Link& link = links_.back();
    forwarders_.emplace_back([this, &link] { forward(link.peer, link.server, false); });
    forwarders_.emplace_back([this, &link] { forward(link.server, link.peer, true); });
  }
}

void Relay::forward(const Connection& from, const Connection& to, bool from_server) {
  for (std::string bytes = from.receive(); !bytes.empty(); bytes = from.receive()) {
    if (stalled_ && from_server) return;
    if (!stalled_) {
      const std::lock_guard lock{mutex_};
      transcript_ += bytes;
    }
    if (!to.send(bytes)) break;
  }
  to.stop_sending();
}

}  // namespace e2e
