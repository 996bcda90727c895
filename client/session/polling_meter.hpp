#pragma once

#include <cstdint>

#include "common/base/time.hpp"

namespace weft::detail::client {

/// Tells whether a thread does nothing but ask primitives for their state, as in `while (!event.is_set()) sleep(1)`.
/// Such a thread wastes its slot, unlike one that reads a variable now and then while it computes.
class PollingMeter {
 public:
  /// The readings of both clocks at one moment.
  struct Moment {
    Time time;
    Duration processor_time;  ///< What the thread has used so far.
  };

  [[nodiscard]] static PollingMeter& of_this_thread();
  [[nodiscard]] static Moment now();

  /// The thread has changed a primitive, so it is not merely waiting.
  void on_change() { *this = {}; }
  /// The thread has asked at `asked`, and has had the answer at `answered`.
  void on_poll(Moment asked, Moment answered);

  /// Whether the thread has changed nothing for a second, and has lately not computed between its polls.
  [[nodiscard]] bool only_polls() const { return only_polls_; }

 private:
  Time first_poll_ = never;
  Duration processor_time_at_answer_{};
  // The verdict is renewed after each period, from these.
  Time period_start_{};
  Duration computed_{};
  std::int64_t polls_ = 0;
  bool only_polls_ = false;
};

}  // namespace weft::detail::client
