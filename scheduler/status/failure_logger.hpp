#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scheduler/core/graph/failure_log.hpp"

namespace weft::detail::scheduler {

/// Chooses what the scheduler's log says of failed tasks: each error in full, until they come so fast that they would
/// bury the rest of the log, and then their number.
class FailureLogger {
 public:
  /// The records for the entries that are new since the last call. The call `at_end` leaves nothing untold.
  [[nodiscard]] std::vector<std::string> take_records(const FailureLog& failures, Time now, bool at_end = false);

 private:
  std::uint64_t last_seen_ = 0;  // The number of an entry.
  std::uint64_t untold_ = 0;
  Time period_end_{};
  std::size_t logged_in_period_ = 0;
};

}  // namespace weft::detail::scheduler
