#pragma once

#include <map>
#include <vector>

#include "scheduler/core/peer.hpp"

namespace weft::detail {

/// Which tasks have killed workers. Blame is kept by path, or a child that crashes before it is reported would be a
/// new task on each try of its parent. A worker gets a copy along with any task that it could
/// concern, and fails a task that has had its tries.
class BlameBook {
 public:
  void charge(const WorkerExit& death, const WorkerProfile& worker);
  /// The task's worker must be replaced to stop it. That loses other work, whose next try may well submit it again.
  void charge_for_replacement(const Task& task);

  /// Adds the entries that have changed since that version to `blames`, and returns the current version.
  [[nodiscard]] std::uint64_t copy_since(std::uint64_t version, std::vector<CrashRecord>& crash_records) const;

 private:
  CrashRecord& change(TaskPath path);

  std::map<std::uint64_t, CrashRecord> entries_;  // By the version in which they last changed.
  std::map<TaskPath, std::uint64_t> versions_;
  std::uint64_t version_ = 0;
};

}  // namespace weft::detail
