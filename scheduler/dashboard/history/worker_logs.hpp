#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/dashboard/history/recent_workers.hpp"

namespace weft::detail::dashboard {

/// The tail of each worker's output. A log is kept after its worker has exited, since the last lines often say why.
/// Any thread may use this class.
class WorkerLogs {
 public:
  static constexpr std::size_t max_bytes_per_worker = std::size_t{32} << 10;

  void append(const std::string& worker, std::string_view text);
  /// Appends a timestamped line in which the scheduler reports an event of the worker, such as its exit.
  void note(const std::string& worker, std::string_view line);

  [[nodiscard]] std::vector<std::string> workers() const;
  [[nodiscard]] std::string read(const std::string& worker) const;

 private:
  mutable std::mutex mutex_;
  RecentWorkers<std::string> logs_;
};

}  // namespace weft::detail::dashboard
