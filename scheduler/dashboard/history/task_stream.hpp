#pragma once

#include <cstdint>
#include <limits>
#include <mutex>
#include <string>
#include <vector>

#include "scheduler/dashboard/history/recent_workers.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {

/// A worker's activity over a short interval. Times are seconds since the scheduler started.
struct ActivitySlice {
  double start = 0;
  double length = 0;
  double computing = 0;     ///< The mean share of the worker's slots that computed.
  double transferring = 0;  ///< The share of the time in which the worker fetched values.
  double seceded = 0;       ///< The share of the time in which the worker had seceded or waiting tasks.
  std::string function{};   ///< The function that computed most.
};

/// The data of the page's task stream. Each worker has a lane, which holds its activity in the last minute and in the
/// whole run, each in a fixed number of columns. Any thread may use this class.
class TaskStream {
 public:
  static constexpr std::size_t columns = 240;

  /// Selects a time range and a page of lanes.
  struct Query {
    bool whole_run = false;
    std::string match{};  ///< Selects the workers whose name contains this text.
    std::size_t offset = 0;
    std::size_t limit = std::numeric_limits<std::size_t>::max();
  };

  /// Adds the slice to the worker's lane. A worker's first slice creates the lane, even if the slice is empty.
  void add(const std::string& worker, const ActivitySlice& slice);
  /// Returns the JSON of /api/v1/stream, which docs/dashboard.md describes.
  [[nodiscard]] Json read(const Query& query, double now) const;

 private:
  /// The seconds of each kind of activity in one column's interval.
  struct Column {
    float computing = 0;
    float transferring = 0;
    float seceded = 0;
    float lead = 0;              ///< The seconds by which `function` leads the others in a Boyer-Moore majority vote.
    std::uint16_t function = 0;  ///< The function that computed most, as an index into `functions_`.

    void merge(const Column& other);
  };

  /// A row of columns, in which `cells[i]` starts at (first + i) * width seconds.
  struct Track {
    /// Makes the track cover `time`, by widening the columns if `keep_all` and otherwise by dropping the oldest.
    void extend_to(double time, bool keep_all);
    void add(const ActivitySlice& slice, std::uint16_t function, bool keep_all);

    double width = 0.25;
    std::size_t first = 0;
    std::vector<Column> cells = std::vector<Column>(columns);
  };

  struct Lane {
    Track recent;
    Track whole;
    double last_written = 0;  ///< The start of the slice that was added last.
  };

  [[nodiscard]] std::uint16_t function_index(const std::string& function);

  mutable std::mutex mutex_;
  RecentWorkers<Lane> lanes_;
  std::vector<std::string> functions_{""};  ///< Index 0 stands for no function, and for those over the limit.
};

}  // namespace weft::detail::dashboard
