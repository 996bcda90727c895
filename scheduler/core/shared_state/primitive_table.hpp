#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/shared_state/primitive.hpp"

namespace weft::detail::scheduler {

/// Owns the locks, semaphores, events, queues and variables, and their open requests. A primitive exists only while it
/// has a request or differs from a new one. The table changes no task's state.
class PrimitiveTable {
 public:
  PrimitiveTable(const PeerTable& peers, TaskGraph& graph) : peers_{peers}, graph_{graph}, store_{graph} {}

  /// Makes the primitive if need be, and marks it as due, so that it goes again if it stays blank.
  [[nodiscard]] Primitive& open(PrimitiveKind kind, const std::string& name);

  /// Records a request, which is in no line yet.
  OpenRequest& add(OpenRequest request);
  /// Null if the task's request is not open.
  [[nodiscard]] OpenRequest* find(TaskId id);
  [[nodiscard]] const OpenRequest* find(TaskId id) const;
  void start_waiting(OpenRequest& request);
  /// Tries the request, which must be the first of its line if it is in one. If that returns an answer, the request
  /// has been destroyed, unless it stays open.
  [[nodiscard]] std::optional<Item> attempt(OpenRequest& request);
  /// Destroys the request, which ends its wait or its hold. With `undone`, an item goes back to its queue.
  void close(OpenRequest& request, bool undone = false);

  /// The first primitive that is due, or null. It stays so until `pop_due`.
  [[nodiscard]] Primitive* first_due() const { return due_.empty() ? nullptr : due_.front(); }
  void pop_due();

  /// All open requests, by their tasks' ids, so that those of one peer are together.
  [[nodiscard]] const std::map<TaskId, OpenRequest>& requests() const { return requests_; }
  [[nodiscard]] std::size_t waiting_count() const { return waiting_count_; }
  /// How many requests have been answered so far.
  [[nodiscard]] std::uint64_t answer_count() const { return answer_count_; }
  [[nodiscard]] std::uint64_t stored_bytes() const { return store_.bytes(); }

  /// What a request waits for, such as "lock 'a', which task f(1) on worker w holds".
  [[nodiscard]] std::string describe_wait(const OpenRequest& request) const;
  /// Who has made the request, such as "task f(1) on worker w" or "a client".
  [[nodiscard]] std::string describe_caller(const OpenRequest& request) const;

  /// The items in primitives and requests, each of which has a reference to the tasks of its futures.
  [[nodiscard]] std::vector<const Item*> items() const;

 private:
  void mark_due(Primitive& primitive);
  void stop_waiting(OpenRequest& request);
  void erase(OpenRequest& request);

  const PeerTable& peers_;
  const TaskGraph& graph_;
  ItemStore store_;
  std::map<std::pair<PrimitiveKind, std::string_view>, std::unique_ptr<Primitive>> primitives_;
  std::map<TaskId, OpenRequest> requests_;
  std::deque<Primitive*> due_;
  std::size_t waiting_count_ = 0;
  std::uint64_t answer_count_ = 0;
  std::uint64_t last_token_ = 0;
};

}  // namespace weft::detail::scheduler
