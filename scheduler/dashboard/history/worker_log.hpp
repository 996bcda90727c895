#pragma once

#include <cstdint>
#include <ctime>
#include <deque>
#include <string>
#include <string_view>

namespace weft::detail::dashboard {

/// The tail of one worker's output, with the scheduler's notes about that worker.
class WorkerLog {
 public:
  static constexpr std::size_t max_text_bytes = std::size_t{32} << 10;
  /// For all else that the entries hold. Short lines from many tasks reach this limit first.
  static constexpr std::size_t max_overhead_bytes = std::size_t{48} << 10;

  /// Whole lines with one writer and one time. The last entry of a log may instead be one unfinished line.
  struct Entry {
    std::uint64_t id = 0;  ///< Rises with each change of any log, so an unfinished line gets a new one as it grows.
    double at = 0;         ///< Seconds since the scheduler started.
    std::string task;      ///< Empty unless one task is known to have written all the text.
    std::string text;
    std::time_t noted = 0;  ///< For a note of the scheduler, the calendar time. Otherwise zero.

    [[nodiscard]] bool is_unfinished() const { return !text.ends_with('\n'); }
  };

  // `last_id` is the counter of ids that all logs share.
  void append(std::string_view text, std::string_view task, double at, std::uint64_t& last_id);
  void note(std::string_view line, double at, std::uint64_t& last_id);

  /// Oldest first.
  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }
  /// The id of the latest entry that has been dropped, wholly or in part. Zero if none has.
  [[nodiscard]] std::uint64_t last_dropped() const { return last_dropped_; }

 private:
  void push(Entry entry, std::uint64_t& last_id);
  Entry pop_newest();
  void trim();

  std::deque<Entry> entries_;
  std::size_t text_bytes_ = 0;
  std::size_t overhead_bytes_ = 0;
  std::uint64_t last_dropped_ = 0;
};

}  // namespace weft::detail::dashboard
