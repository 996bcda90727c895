#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "common/base/time.hpp"

namespace weft::detail {

struct Progress {
  std::size_t total = 0;
  std::size_t done = 0;
  std::size_t failed = 0;       ///< Of `done`.
  std::size_t done_before = 0;  ///< Of `done`. They say nothing about the rate.
};

/// Shows progress on standard error: as a bar on a terminal, and otherwise as plain lines that grow rarer.
class ProgressDisplay {
 public:
  ProgressDisplay();

  /// When it next wants to show something.
  [[nodiscard]] Time due() const { return due_; }
  /// Does nothing before that time, unless all is done.
  void update(const Progress& progress);
  /// Writes whole lines in the bar's place. The next update draws it below them.
  void say(std::string_view lines);

 private:
  bool terminal_;
  Time started_ = Clock::now();
  Duration gap_;
  Time due_;
};

}  // namespace weft::detail
