#pragma once

#include <atomic>
#include <cstdint>

#include "common/base/time.hpp"
#include "worker/core/memory/memory_use.hpp"

namespace weft::detail::worker {

/// Decides when malloc should return freed pages to the system, which it seldom does by itself. Trimming has a cost,
/// since pages that are needed again must be faulted in again.
class HeapTrimmer {
 public:
  /// Also lowers malloc's thresholds if the limit is small, so that no thread's heap retains a large share of it.
  HeapTrimmer(std::uint64_t memory_limit, std::uint32_t slots);

  /// Records a measurement. If the result is true, the caller must call `trim`, on any thread.
  [[nodiscard]] bool is_due(const MemoryUse& use, Time now);
  /// Whether a trim is pending, so that the caller should keep measuring.
  [[nodiscard]] bool is_waiting() const { return wanted_since_ != never || trimming_; }
  void trim();

 private:
  // Growth of memory below this size is not worth a trim.
  std::uint64_t min_growth_;
  std::uint64_t min_other_ = 0;  // The lowest `MemoryUse::other` since the last trim.
  // The highest `MemoryUse::values` since the last trim.
  std::uint64_t max_values_ = 0;
  Time wanted_since_ = never;
  bool resets_baseline_ = true;
  std::atomic<bool> trimming_{false};
  std::atomic<Time> not_before_{};
};

}  // namespace weft::detail::worker
