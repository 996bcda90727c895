#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "client/session/future_state.hpp"

namespace weft::detail::client {

/// Orders the fetches of remote values, urgent ones before prefetches, and limits how many are in flight.
/// A future that becomes urgent is pushed a second time, so the caller skips entries that are no longer `queued`.
class FetchQueue {
 public:
  static constexpr std::uint64_t max_bytes_in_flight = std::uint64_t{256} << 20;
  static constexpr std::size_t max_in_flight = 4096;

  void push(FutureState& future) { (future.urgent ? urgent_ : prefetches_).push_back(&future); }
  /// The first entry. Null if there is none, or if enough is in flight already.
  [[nodiscard]] FutureState* next() const {
    if (empty() || bytes_in_flight_ >= max_bytes_in_flight || in_flight_ >= max_in_flight) return nullptr;
    return (urgent_.empty() ? prefetches_ : urgent_).front();
  }
  void pop() { (urgent_.empty() ? prefetches_ : urgent_).pop_front(); }
  [[nodiscard]] std::vector<FutureState*> take_all() {
    std::vector<FutureState*> all{urgent_.begin(), urgent_.end()};
    all.insert(all.end(), prefetches_.begin(), prefetches_.end());
    urgent_.clear();
    prefetches_.clear();
    return all;
  }

  void on_started(std::uint64_t bytes) {
    bytes_in_flight_ += bytes;
    ++in_flight_;
  }
  void on_ended(std::uint64_t bytes) {
    bytes_in_flight_ -= bytes;
    --in_flight_;
  }

  /// Whether no fetch is waiting to start.
  [[nodiscard]] bool empty() const { return urgent_.empty() && prefetches_.empty(); }
  /// The number of fetches that are queued or in flight.
  [[nodiscard]] std::size_t unfinished() const { return urgent_.size() + prefetches_.size() + in_flight_; }
  [[nodiscard]] std::uint64_t bytes_in_flight() const { return bytes_in_flight_; }

 private:
  std::deque<FutureState*> urgent_;
  std::deque<FutureState*> prefetches_;
  std::uint64_t bytes_in_flight_ = 0;
  std::size_t in_flight_ = 0;
};

}  // namespace weft::detail::client
