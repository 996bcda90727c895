#pragma once

#include <absl/container/flat_hash_map.h>
#include <trace.pb.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time.hpp"

namespace weft::detail::scheduler {

/// Turns workers' spans into events of the Trace Event format, one on each line. It does no I/O.
///
/// A span is one "X" event, unless it still lasts at a `take_lines`. Then it is a "B" event, and later an "E".
class Timeline {
 public:
  static constexpr int format_version = 1;

  struct Counts {
    std::uint64_t tasks = 0;  ///< Tasks that are in the trace.
    std::uint64_t omitted_tasks = 0;
    std::uint64_t omitted_failures = 0;  ///< Among `omitted_tasks`.
    std::uint64_t omitted_others = 0;    ///< Waits, fetches and workers' exits.
    Duration longest_omitted{};

    [[nodiscard]] std::uint64_t omitted() const { return omitted_tasks + omitted_others; }
  };

  /// Events have times from `start` on.
  explicit Timeline(Time start);

  /// The event with which the file begins.
  [[nodiscard]] static std::string first_event(std::int64_t unix_time);
  /// An event that marks this moment on the scheduler's track.
  [[nodiscard]] std::string mark(std::string_view name, Time now) const;

  /// New spans are left out once this many more bytes have been used. Those that have begun still end.
  void set_room(std::uint64_t bytes) { max_bytes_ = taken_bytes_ + bytes; }

  void add_worker(const std::string& name, const std::string& description, const std::string& data_address);
  /// Does nothing for an unknown worker, as do the next two.
  void add_batch(const std::string& worker, const wire::TraceBatch& batch, Time now);
  /// Ends the worker's open spans.
  void on_disconnected(const std::string& worker, Time now);
  void remove_worker(const std::string& worker, std::string_view how, Time now);
  /// Ends all open spans, and adds the final counts.
  void finish(Time now);

  [[nodiscard]] std::string take_lines(Time now);
  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] std::uint64_t taken_bytes() const { return taken_bytes_; }

 private:
  struct OpenSpan {
    enum class State : std::uint8_t { unwritten, written, omitted };

    wire::TraceSpan start;
    State state = State::unwritten;
  };
  struct Thread {
    std::uint32_t tid = 0;  // Zero until the thread has been named.
    std::vector<OpenSpan> stack;
  };
  struct Worker {
    std::uint32_t pid = 0;
    std::string data_address{};
    std::map<std::uint32_t, Thread> threads{};
    std::int64_t latest_ns = 0;  // No span of the worker has a later time.
  };

  void add_span(Worker& worker, const wire::TraceSpan& span);
  void end_open_span(Worker& worker, Thread& thread, const wire::TraceSpan& end);
  void end_open_spans(Worker& worker, std::string_view outcome, Time now);
  void write_starts(Worker& worker, Thread& thread);
  bool write_span(const Worker& worker, Thread& thread, const wire::TraceSpan& span);
  void write_fetch(const Worker& worker, const wire::TraceSpan& span);
  void write_omissions(Time now);
  [[nodiscard]] bool admit(const wire::TraceSpan& span);
  [[nodiscard]] bool has_room() const;

  std::int64_t start_ns_;
  std::map<std::string, Worker> workers_;
  absl::flat_hash_map<std::string, std::string> names_by_address_;
  std::uint32_t last_track_ = 1;  // Processes and threads are numbered together, as in Linux. The scheduler is 1.
  std::uint64_t fetches_ = 0;

  std::string lines_;
  std::uint64_t taken_bytes_ = 0;
  std::uint64_t max_bytes_ = 0;
  std::uint64_t written_starts_ = 0;  // "B" events, for whose "E" events room is kept.

  Counts counts_;
  std::uint64_t omissions_written_ = 0;
  Time next_omissions_event_{};
};

}  // namespace weft::detail::scheduler
