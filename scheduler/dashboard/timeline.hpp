#pragma once

#include <cstdint>
#include <limits>
#include <mutex>
#include <string>
#include <vector>

#include "scheduler/dashboard/json.hpp"
#include "scheduler/dashboard/recent_workers.hpp"

namespace weft::detail::dashboard {

/// What a worker did for a short while. Times are seconds since the scheduler started.
struct Slice {
  double start = 0;
  double length = 0;
  double computing = 0;     ///< The mean share of its slots that computed.
  double transferring = 0;  ///< The share of the time in which it fetched values.
  double seceded = 0;       ///< The share of the time in which it had seceded or waiting tasks.
  std::string function{};   ///< The one that computed most.
};

/// The task stream: for each worker, the last minute and the whole run, each in a fixed number of columns.
/// Any thread may use it.
class Timeline {
 public:
  static constexpr std::size_t columns = 240;

  struct Query {
    bool whole_run = false;
    std::string match{};  ///< Only workers with this in their name.
    std::size_t offset = 0;
    std::size_t limit = std::numeric_limits<std::size_t>::max();
  };

  /// A worker has a lane from its first slice, even an empty one.
  void add(const std::string& worker, const Slice& slice);
  /// docs/dashboard.md describes the result.
  [[nodiscard]] Json read(const Query& query, double now) const;

 private:
  /// In seconds.
  struct Column {
    float computing = 0;
    float transferring = 0;
    float seceded = 0;
    float lead = 0;  ///< Of `function` over the others, in a running majority vote.
    std::uint16_t function = 0;

    void absorb(const Column& other);
  };

  /// Column i covers the time from (first + i) * width.
  struct Track {
    void reach(double time, bool keep_all);
    void add(const Slice& slice, std::uint16_t function, bool keep_all);

    double width = 0.25;
    std::size_t first = 0;
    std::vector<Column> cells = std::vector<Column>(columns);
  };

  struct Lane {
    Track recent;
    Track whole;
    double last_written = 0;
  };

  [[nodiscard]] std::uint16_t number_of(const std::string& function);

  mutable std::mutex mutex_;
  RecentWorkers<Lane> lanes_;
  std::vector<std::string> functions_{""};
};

}  // namespace weft::detail::dashboard
