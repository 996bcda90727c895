#pragma once

#include <map>
#include <set>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "client/session/future_state.hpp"
#include "common/protocol/primitive_request.hpp"

namespace weft::detail::client {

/// The holds of locks and semaphores that one process has. Each is a reference to the future of the request that
/// acquired it, which the table only keeps for its caller. The session's lock guards it.
class HeldLocks {
 public:
  struct Key {
    TaskId owner;  ///< The task that has the hold, or none for the threads outside tasks.
    PrimitiveKind kind;
    std::string name;

    auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr): the 0 that <=> compares with.
  };

  void add(Key key, FutureState& request) {
    holds_.emplace(std::move(key), Hold{&request, std::this_thread::get_id()});
  }

  /// The calling thread's latest hold or, if it has none, the latest that another thread has taken for the owner. Null
  /// if there is none.
  [[nodiscard]] FutureState* find(const Key& key) const;
  /// The same, but also removes the hold.
  [[nodiscard]] FutureState* take(const Key& key);
  [[nodiscard]] bool is_held_by_this_thread(const Key& key) const;
  [[nodiscard]] bool has_any(TaskId owner) const;
  /// Removes and returns all holds of one owner.
  [[nodiscard]] std::vector<std::pair<Key, FutureState*>> take_all(TaskId owner);
  [[nodiscard]] bool empty() const { return holds_.empty(); }

  /// Notes that a call of an actor has returned with a hold. The object may keep a guard for it, whose `unlock` must
  /// not throw, since it runs in a destructor.
  void expect_late_unlock(const Key& key) { late_unlocks_.emplace(key.kind, key.name); }
  [[nodiscard]] bool expects_late_unlock(const Key& key) const { return late_unlocks_.contains({key.kind, key.name}); }

 private:
  struct Hold {
    FutureState* request;
    std::thread::id thread;
  };
  using Holds = std::multimap<Key, Hold>;

  [[nodiscard]] Holds::const_iterator choose(const Key& key) const;

  Holds holds_;  // Those with the same key are in the order in which they were added.
  std::set<std::pair<PrimitiveKind, std::string>> late_unlocks_;
};

}  // namespace weft::detail::client
