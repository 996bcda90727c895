#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "common/protocol/messages.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// The scheduler's records of which tasks were running when workers died. A worker needs them because it starts
/// children without asking the scheduler. The latest `max_crash_records` are kept.
class CrashRecords {
 public:
  void add(CrashRecord record);
  [[nodiscard]] bool empty() const { return by_path_.empty(); }

  /// Returns the failure of a task that has crashed too often to be tried again. Otherwise it returns null, and makes
  /// a task that must run alone take all of the worker's `slots`.
  [[nodiscard]] FailurePtr apply_to(LocalTask& task, std::uint32_t slots) const;

 private:
  absl::flat_hash_map<TaskPath, CrashRecord> by_path_;
  std::deque<TaskPath> oldest_first_;
};

}  // namespace weft::detail::worker
