#pragma once

#include <wire.pb.h>

#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "scheduler/cluster/settings.hpp"
#include "scheduler/cluster/worker_forecast.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

/// The GPUs that supervisors have found broken and have stopped using. The user is warned once about each.
class QuarantineTable {
 public:
  /// The latest quarantine of one GPU, and how many there have been.
  struct Entry {
    wire::Quarantine latest;
    std::size_t count = 0;
  };
  /// By host and GPU UUID.
  using Entries = std::map<std::pair<std::string, std::string>, Entry>;

  QuarantineTable(const ClusterSettings& settings, SchedulerCore& core, WorkerForecast& forecast)
      : settings_{settings}, core_{core}, forecast_{forecast} {}

  void add(const std::string& host, const wire::Quarantine& quarantine);
  [[nodiscard]] const Entries& entries() const { return entries_; }

 private:
  const ClusterSettings& settings_;
  SchedulerCore& core_;
  WorkerForecast& forecast_;

  Entries entries_;
};

}  // namespace weft::detail::scheduler
