#include "scheduler/server/order_sender.hpp"

#include <limits>
#include <utility>

namespace weft::detail::scheduler {
namespace {

// Each batch that is sent costs a system call, so these bound the length of a pass.
constexpr std::size_t max_peers_per_pass = 256;
constexpr std::size_t max_batches_per_peer = 4;
constexpr Duration slow_read = std::chrono::seconds{1};
constexpr Duration hung_read = std::chrono::seconds{30};
constexpr Duration warning_interval = std::chrono::minutes{10};

}  // namespace

bool OrderSender::send_some() {
  for (const PeerId peer : core_.take_recipients()) queue_.push_back(peer);
  bool needs_pass = false;
  for (std::size_t left = max_peers_per_pass; left > 0 && !queue_.empty(); --left) {
    const Member* member = membership_.find_peer(queue_.front());
    queue_.pop_front();
    if (member != nullptr) needs_pass |= send_to(*member);
  }
  return needs_pass || !queue_.empty();
}

bool OrderSender::send_to(const Member& member) { return send(member, max_batches_per_peer); }

bool OrderSender::send_all_to(const Member& member) { return send(member, std::numeric_limits<std::size_t>::max()); }

bool OrderSender::send(const Member& member, std::size_t max_batches) {
  Connection* connection = connections_.find(member.id);
  if (connection == nullptr) return false;
  bool needs_pass = false;
  for (std::size_t batches = 0; connection->backlog() <= max_backlog_bytes; ++batches) {
    if (const auto reads = reads_.find(member.peer); reads != reads_.end() && !reads->second.is_slow) break;
    if (batches == max_batches) {
      queue_.push_back(member.peer);
      return true;
    }
    Orders* orders = core_.next_orders(member.peer);
    // Values are loaded from the checkpoint only once their receiver can accept them, so taking a batch may have made
    // new requests for the store.
    if (checkpoint_.is_open()) needs_pass |= checkpoint_.submit_requests();
    if (orders == nullptr) {
      connection->pause_reading(false);
      return needs_pass || core_.wants_pass();
    }
    if (reads_.contains(member.peer) || disk_.has_spilled_arguments(*orders)) delay_spilled(member, *orders);
    connection->send(encoder_.orders(*orders));
    orders->clear();
  }
  return needs_pass;
}

void OrderSender::delay_spilled(const Member& member, Orders& orders) {
  Orders delayed = reads_.try_emplace(member.peer, Reads{Clock::now()}).first->second.assignments.extract(orders);
  if (delayed.assigns.empty()) return;
  disk_.read(std::move(delayed), [this, id = member.id, peer = member.peer](Orders& read) {
    Reads& reads = reads_.at(peer);
    reads.assignments.complete(read);
    reads.last_progress = Clock::now();
    reads.is_slow = false;
    if (reads.assignments.empty()) reads_.erase(peer);
    if (Connection* connection = connections_.find(id)) connection->send(encoder_.orders(read));
    queue_.push_back(peer);
    request_pass_();
  });
}

void OrderSender::tick(Time now) {
  for (auto& [peer, reads] : reads_) {
    if (now - reads.last_progress >= slow_read && !std::exchange(reads.is_slow, true)) queue_.push_back(peer);
    if (now - reads.last_progress < hung_read || now < next_warning_) continue;
    next_warning_ = now + warning_interval;
    core_.warn(
        "tasks wait for their arguments, which the scheduler has spilled to a disk that does not answer. Check that "
        "disk, or set the scheduler's --local-directory to another.");
  }
}

void OrderSender::warn(MemberId client, std::vector<std::string> warnings) {
  Connection* connection = connections_.find(client);
  if (connection == nullptr) return;
  Orders orders;
  orders.warnings = std::move(warnings);
  connection->send(encoder_.orders(orders));
}

}  // namespace weft::detail::scheduler
