#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <vector>

#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Keeps failures for people to read: the first ones of a run, which tend to cause the rest, and the latest ones.
/// Equal calls that fail in the same way share one entry. The failures that have no entry are counted.
class FailureLog {
 public:
  struct Call {
    std::string function;
    std::string text;  ///< With the arguments, the label and the place in a map.
  };
  struct Entry {
    std::uint64_t number;  ///< Entries are numbered from 1, those that have been dropped included.
    Time at;
    Call call;
    std::string worker;
    std::string message;
    std::uint64_t cause;          ///< A hash of the message without the names of the worker and the host.
    std::uint64_t input;          ///< A hash of the arguments, which may differ where their previews do not.
    std::vector<Call> parents{};  ///< The task's ancestors, nearest first.
    std::uint64_t repeats = 0;
    std::set<std::uint64_t> workers{};  ///< Hashes of the names of the workers on which the failure was seen.
  };

  /// The task must still be linked to its parent. A task that only passes on a recorded failure adds nothing.
  void record(const Task& task, const Failure& failure, const std::string& reporter, Time now);
  /// Counts failed tasks of which a worker has sent only the number.
  void count_unreported(std::uint64_t count) { dropped_ += count; }

  /// Oldest first.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// The failures whose entries have made room for others, and those that workers have only counted.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  void add(Entry entry);

  std::vector<Entry> entries_;
  std::deque<std::uint64_t> recent_causes_;  // Of dropped entries. A parent may pass a failure on much later.
  std::uint64_t last_number_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace weft::detail::scheduler
