#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "common/base/ids.hpp"

namespace weft::detail {

/// Decides which of the values that callers want a data port may have in hand. It does no I/O.
///
/// Large values share one budget, and their callers take turns. Each caller has an allowance of its own for small
/// ones, which therefore never wait behind a large one that is slow to come from disk, or behind a slow caller.
class ServingQueue {
 public:
  using Caller = std::uint64_t;

  static constexpr std::uint64_t large_size = std::uint64_t{1} << 20;
  static constexpr std::uint64_t small_allowance = 2 * large_size;
  static constexpr std::size_t max_large = 16;
  static constexpr std::size_t max_large_per_caller = 4;

  struct Ticket {
    Caller caller;
    TaskId id;
    std::uint64_t size;

    [[nodiscard]] bool large() const { return size >= large_size; }
  };

  /// A value that is larger than the budget goes alone.
  explicit ServingQueue(std::uint64_t budget) : budget_{budget} {}

  void add(const Ticket& ticket);
  /// Those that may go now. Each is in hand until it is given to `finish`.
  [[nodiscard]] std::vector<Ticket> admit();
  void finish(const Ticket& ticket);
  /// Forgets those of the caller that wait.
  void drop(Caller caller);

  [[nodiscard]] bool empty() const { return lines_.empty(); }
  /// Whether any of its values waits or is in hand.
  [[nodiscard]] bool owes(Caller caller) const { return lines_.contains(caller); }
  [[nodiscard]] std::size_t waiting(Caller caller) const;
  /// Whether it has part of the budget while another caller waits for some.
  [[nodiscard]] bool holds_up_others(Caller caller) const;

 private:
  struct Line {
    std::deque<Ticket> small;
    std::deque<Ticket> large;
    std::uint64_t small_charge = 0;
    std::size_t large_in_hand = 0;

    [[nodiscard]] bool wants_turn() const { return !large.empty() && large_in_hand < max_large_per_caller; }
  };
  using Lines = std::map<Caller, Line>;

  [[nodiscard]] Lines::iterator next_in_turn();
  void forget_if_idle(Lines::iterator line);

  std::uint64_t budget_;
  std::uint64_t large_bytes_ = 0;
  std::size_t large_count_ = 0;
  Caller turn_ = 0;  // The first caller from this one on is next.
  Lines lines_;
};

}  // namespace weft::detail
