#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "common/base/time.hpp"

namespace weft::detail::client {

/// How many of some tasks have ended.
struct Progress {
  std::size_t total = 0;
  std::size_t done = 0;
  std::size_t failed = 0;       ///< The part of `done` that has failed.
  std::size_t done_before = 0;  ///< The part of `done` that preceded the display, and is left out of the rate.
  std::size_t cancelled = 0;    ///< These have ended too, but are no part of `done`.
};

/// Shows progress on standard error: as a bar on a terminal, and otherwise as plain lines that grow rarer.
class ProgressDisplay {
 public:
  ProgressDisplay();

  /// The time at which the next update is to be shown.
  [[nodiscard]] Time due() const { return due_; }
  /// Does nothing before `due()`, unless all tasks have ended.
  void update(const Progress& progress);
  /// Writes whole lines in the bar's place. The next update draws the bar below them.
  void print_lines(std::string_view lines);

 private:
  bool terminal_;
  Time started_ = Clock::now();
  Duration gap_;  // The time between two updates.
  Time due_;
};

}  // namespace weft::detail::client
