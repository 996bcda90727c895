#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "common/net/connection.hpp"
#include "common/net/frame.hpp"
#include "scheduler/cluster/member.hpp"

namespace weft::detail::scheduler {

/// The open connections of the cluster's members. Sending to or closing a connection that has gone does nothing.
class ConnectionTable {
 public:
  ConnectionTable() = default;
  ConnectionTable(const ConnectionTable&) = delete;
  ConnectionTable& operator=(const ConnectionTable&) = delete;
  ~ConnectionTable() {
    for (const auto& [id, connection] : open_) connection->close();
  }

  void add(MemberId id, std::shared_ptr<Connection> connection) { open_[id] = std::move(connection); }
  /// For a connection that has ended by itself.
  void forget(MemberId id) { open_.erase(id); }
  /// Null if the connection has been closed.
  [[nodiscard]] Connection* find(MemberId id) const {
    const auto found = open_.find(id);
    return found == open_.end() ? nullptr : found->second.get();
  }

  void send(MemberId id, const wire::Envelope& envelope) const {
    if (Connection* connection = find(id)) connection->send(make_frame(envelope));
  }

  void close(MemberId id, bool graceful) {
    if (const auto entry = open_.extract(id)) graceful ? entry.mapped()->close_gracefully() : entry.mapped()->close();
  }

  /// For a shutdown. Sends a last message and closes gracefully; `all_closed` tells when that has finished.
  void close_with(MemberId id, const wire::Envelope& last_message) {
    const auto entry = open_.extract(id);
    if (!entry) return;
    entry.mapped()->send(make_frame(last_message));
    entry.mapped()->close_gracefully();
    closing_.push_back(entry.mapped());
  }

  void close_all_with(const wire::Envelope& last_message) {
    std::vector<MemberId> ids;
    ids.reserve(open_.size());
    for (const auto& [id, connection] : open_) ids.push_back(id);
    std::ranges::sort(ids);  // The table's own order differs from run to run.
    for (const MemberId id : ids) close_with(id, last_message);
  }

  [[nodiscard]] bool all_closed() {
    std::erase_if(closing_, [](const std::weak_ptr<Connection>& connection) { return connection.expired(); });
    return closing_.empty();
  }

 private:
  absl::flat_hash_map<MemberId, std::shared_ptr<Connection>> open_;
  std::vector<std::weak_ptr<Connection>> closing_;  // A connection keeps itself alive until it has closed.
};

}  // namespace weft::detail::scheduler
