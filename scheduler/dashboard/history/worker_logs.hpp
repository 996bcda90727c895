#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/dashboard/history/recent_workers.hpp"
#include "scheduler/dashboard/history/worker_log.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {

/// The log of each worker. A log is kept after its worker has exited, since the last lines often say why. Times are
/// seconds since the scheduler started. Any thread may use this class.
class WorkerLogs {
 public:
  struct Query {
    std::string worker{};     ///< Empty selects all.
    std::string search{};     ///< Selects the lines that have this in their text or their task's name, in either case.
    std::uint64_t after = 0;  ///< The `last` of an earlier answer, to get only what is new.
    std::size_t max_bytes = std::size_t{128} << 10;  ///< About the size of the answer, which keeps the newest lines.
  };

  /// `task` is empty if the writer is not known.
  void append(const std::string& worker, std::string_view text, std::string_view task = {}, double at = 0);
  /// Appends a line in which the scheduler reports an event of the worker, such as its exit.
  void note(const std::string& worker, std::string_view line, double at);

  [[nodiscard]] std::vector<std::string> workers() const;
  /// Returns one log as it was printed, with a date before each note.
  [[nodiscard]] std::string read(const std::string& worker) const;
  /// Returns the JSON of /api/v1/lines, which docs/dashboard.md describes.
  [[nodiscard]] Json find(const Query& query) const;

 private:
  struct Excerpt {
    std::vector<WorkerLog::Entry> entries;
    bool has_gap = false;  ///< Some of what was asked for has been dropped.
  };

  /// Copies the entries with a higher id than `after`. The scheduler's thread writes under the lock, so a query holds
  /// it only for one such copy at a time.
  [[nodiscard]] Excerpt copy(const std::string& worker, std::uint64_t after) const;

  mutable std::mutex mutex_;
  RecentWorkers<WorkerLog> logs_;
  std::uint64_t last_id_ = 0;
};

}  // namespace weft::detail::dashboard
