#pragma once

#include <map>

#include "common/protocol/messages.hpp"

namespace weft::detail::scheduler {

/// Takes the assignments whose arguments must first be read from disk out of one worker's orders, along with the rows
/// that concern them, so that the worker's other orders need not wait for that disk.
class DelayedAssignments {
 public:
  [[nodiscard]] bool empty() const { return later_rows_.empty(); }
  /// Removes those rows from the batch, and returns the new assignments among them.
  [[nodiscard]] Orders extract(Orders& batch);
  /// Adds the rows that were removed for the assignments of `read`, which can then be sent.
  void complete(Orders& read);

 private:
  std::map<TaskId, Orders> later_rows_;  // For each assignment that is being read.
};

}  // namespace weft::detail::scheduler
