#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/dashboard/recent_workers.hpp"

namespace weft::detail::dashboard {

/// The end of what each worker has written. It outlasts the worker, whose last lines say why it died.
/// Any thread may use it.
class Logbook {
 public:
  static constexpr std::size_t max_bytes_each = std::size_t{32} << 10;

  void append(const std::string& worker, std::string_view text);
  /// Adds a line of the scheduler's about the worker.
  void note(const std::string& worker, std::string_view line);

  [[nodiscard]] std::vector<std::string> workers() const;
  [[nodiscard]] std::string read(const std::string& worker) const;

 private:
  mutable std::mutex mutex_;
  RecentWorkers<std::string> logs_;
};

}  // namespace weft::detail::dashboard
