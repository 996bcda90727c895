#pragma once

#include <atomic>
#include <cstdint>

#include "common/base/time.hpp"
#include "worker/core/glance.hpp"

namespace weft::detail {

/// Decides when the allocator should give freed pages back to the system, which by itself it seldom does. That has a
/// price, since pages that are wanted again must be faulted in again.
class Trimmer {
 public:
  /// Also keeps each thread's allocator from holding on to a large share of a small limit.
  Trimmer(std::uint64_t memory_limit, std::uint32_t slots);

  /// Takes note of a measurement. If it returns true, `trim` is to be called, on any thread.
  [[nodiscard]] bool is_due(const MemoryUse& use, Time now);
  /// Whether it wants more measurements.
  [[nodiscard]] bool is_waiting() const { return wanted_since_ != never || trimming_; }
  void trim();

 private:
  std::uint64_t notable_;
  std::uint64_t min_other_ = 0;  // These two since the last trim.
  std::uint64_t max_values_ = 0;
  Time wanted_since_ = never;
  bool starts_afresh_ = true;
  std::atomic<bool> trimming_{false};
  std::atomic<Time> not_before_{};
};

}  // namespace weft::detail
