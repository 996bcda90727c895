#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "common/base/ids.hpp"

namespace weft::detail::transfer {

/// Admission control for a data port: decides which requested values may be loaded and sent now. It does no I/O.
///
/// Large values share one budget, and their requesters take turns. Each requester has its own allowance for small
/// values, which therefore never wait behind a large value that is slow to come from disk, or behind a slow requester.
class ServingQueue {
 public:
  using Requester = std::uint64_t;

  static constexpr std::uint64_t min_large_bytes = std::uint64_t{1} << 20;
  /// The bytes of small values that each requester may have in flight.
  static constexpr std::uint64_t small_allowance = 2 * min_large_bytes;
  /// The number of large values in flight, in total and for each requester.
  static constexpr std::size_t max_large = 16;
  static constexpr std::size_t max_large_per_requester = 4;

  /// One value that one requester has asked for.
  struct Request {
    Requester requester;
    TaskId id;
    std::uint64_t size;

    [[nodiscard]] bool large() const { return size >= min_large_bytes; }
  };

  /// `budget` limits the bytes of large values in flight. A value that exceeds it is admitted alone.
  explicit ServingQueue(std::uint64_t budget) : budget_{budget} {}

  void add(const Request& request);
  /// Returns the requests that may be served now. Each counts as in flight until it is passed to `finish`.
  [[nodiscard]] std::vector<Request> admit();
  void finish(const Request& request);
  /// Removes the requester's waiting requests. Those in flight must still be passed to `finish`.
  void drop(Requester requester);

  [[nodiscard]] bool empty() const { return queues_.empty(); }
  /// Whether the requester has a request that is waiting or in flight.
  [[nodiscard]] bool has_requests(Requester requester) const { return queues_.contains(requester); }
  [[nodiscard]] std::size_t waiting(Requester requester) const;
  /// Whether the requester uses part of the budget while another requester waits for it.
  [[nodiscard]] bool blocks_others(Requester requester) const;

 private:
  struct RequesterQueue {
    std::deque<Request> small;
    std::deque<Request> large;
    std::uint64_t small_charge = 0;
    std::size_t large_in_flight = 0;

    [[nodiscard]] bool wants_turn() const { return !large.empty() && large_in_flight < max_large_per_requester; }
  };
  using Queues = std::map<Requester, RequesterQueue>;

  [[nodiscard]] Queues::iterator next_in_turn();
  void forget_if_idle(Queues::iterator queue);

  std::uint64_t budget_;
  std::uint64_t large_bytes_ = 0;
  std::size_t large_count_ = 0;
  Requester turn_ = 0;  // The next large value goes to the first waiting requester whose number is at least this.
  Queues queues_;
};

}  // namespace weft::detail::transfer
