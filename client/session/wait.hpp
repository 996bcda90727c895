#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "client/session/future_state.hpp"

namespace weft::detail::client {

/// A thread's wait for the next of some futures to settle. It is created, changed and destroyed under the session's
/// lock. Its owner keeps a reference to each future that it has not yet taken.
class Wait final : public Observer {
 public:
  struct Settled {
    FutureState* future;
    std::size_t position;  ///< The future's index among all that were added.
  };

  Wait() = default;
  Wait(FutureState& future, bool needs_value);
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait();

  /// Also waits for these futures' tasks to end. Those that have ended already are taken in the order of their ending.
  void add(FutureList futures);

  /// Whether `take` has a future to return.
  [[nodiscard]] bool satisfied() const { return taken_ < settled_.size(); }
  [[nodiscard]] Settled take();
  /// Stops waiting, and returns the futures that have not been taken.
  [[nodiscard]] std::vector<FutureState*> take_all();

  /// The future that the wait was constructed with, or null for a wait to which futures are added.
  [[nodiscard]] FutureState* sole_future() const { return sole_future_; }
  [[nodiscard]] std::size_t pending_count() const { return pending_count_; }
  /// The oldest of the futures that have not settled, or null.
  [[nodiscard]] FutureState* first_pending();
  /// At most `limit` of the futures that have not settled.
  [[nodiscard]] std::vector<FutureState*> pending(std::size_t limit) const;

  /// Set while a thread sleeps on this wait. It is cleared and called when the next future settles.
  std::function<void()> wake;

 private:
  struct Entry : Watcher {
    std::size_t position;
  };

  void reserve(std::size_t more);
  void watch(FutureState& future, bool needs_value, std::size_t position);
  void on_settled(Watcher& watcher) override;

  FutureState* sole_future_ = nullptr;
  std::vector<Entry> watchers_;  // An entry that is not linked belongs to a future that has settled.
  std::size_t pending_count_ = 0;
  std::size_t first_pending_ = 0;  // No earlier entry of `watchers_` is pending.
  std::size_t added_ = 0;
  std::vector<Settled> settled_;
  std::size_t taken_ = 0;  // The number of leading entries of `settled_` that `take` has returned.
};

}  // namespace weft::detail::client
