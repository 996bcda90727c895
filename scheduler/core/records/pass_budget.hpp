#pragma once

namespace weft::detail::scheduler {

/// Bounds the work of one scheduling pass, so that the scheduler's only thread never pauses for long. Work that does
/// not fit is left to the next pass.
class PassBudget {
 public:
  explicit PassBudget(std::size_t steps_per_pass) : steps_per_pass_{steps_per_pass}, steps_left_{steps_per_pass} {}

  void begin_pass() {
    pass_requested_ = false;
    steps_left_ = placements_left_ = steps_per_pass_;
  }
  void request_pass() { pass_requested_ = true; }
  [[nodiscard]] bool pass_requested() const { return pass_requested_; }
  [[nodiscard]] std::size_t steps_per_pass() const { return steps_per_pass_; }

  /// Spends one step, which is the work of following an event to one task. Returns false if no step is left.
  [[nodiscard]] bool take_step() {
    if (steps_left_ == 0) return false;
    --steps_left_;
    return true;
  }
  /// `count` must not exceed `steps_left()`.
  void take_steps(std::size_t count) { steps_left_ -= count; }
  /// Adds steps for incoming rows. Without them, a busy cluster would add to the backlog faster than passes shorten it.
  void grant_for_rows(std::size_t rows) { steps_left_ += steps_per_row * rows; }
  /// Gives the events that arrive before the next pass a whole budget of steps.
  void refill_steps() { steps_left_ = steps_per_pass_; }
  [[nodiscard]] std::size_t steps_left() const { return steps_left_; }

  /// Spends one placement. If none is left, requests another pass and returns false.
  [[nodiscard]] bool take_placement() {
    pass_requested_ |= placements_left_ == 0;
    if (placements_left_ == 0) return false;
    --placements_left_;
    return true;
  }
  void refund_placement() { ++placements_left_; }
  [[nodiscard]] std::size_t placements_left() const { return placements_left_; }

 private:
  static constexpr std::size_t steps_per_row = 4;

  std::size_t steps_per_pass_;
  std::size_t steps_left_;
  std::size_t placements_left_ = 0;
  bool pass_requested_ = false;
};

}  // namespace weft::detail::scheduler
