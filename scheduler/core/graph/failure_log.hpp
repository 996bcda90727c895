#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Keeps failures for people to read: the first ones of a run, which tend to cause the rest, and the latest ones.
/// Failures with the same cause share one entry.
class FailureLog {
 public:
  struct Entry {
    Time at;
    std::string function;
    std::string worker;
    std::string message;
    std::uint64_t cause;                 ///< A hash of the message without the names of the worker and the host.
    std::vector<std::string> parents{};  ///< The functions of the task's ancestors, nearest first.
    std::uint64_t repeats = 0;
    std::set<std::uint64_t> workers{};  ///< Hashes of the names of the workers on which the failure was seen.
  };

  /// The task must still be linked to its parent. A task that only passes on a recorded failure adds nothing.
  void record(const Task& task, const Failure& failure, const std::string& worker, Time now);
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace weft::detail::scheduler
