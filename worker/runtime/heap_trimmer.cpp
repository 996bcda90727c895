#include "worker/runtime/heap_trimmer.hpp"

#include <malloc.h>

#include <algorithm>
#include <utility>

namespace weft::detail::worker {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;
// Unless memory is tight, a trim waits this long, in case the freed pages are used again.
constexpr Duration reuse_grace = 500ms;
// After a trim, the next one waits this many times as long as the trim took.
constexpr int idle_time_per_trim_time = 20;

}  // namespace

HeapTrimmer::HeapTrimmer(std::uint64_t memory_limit, std::uint32_t slots)
    : min_growth_{std::clamp(memory_limit / 32, mebibyte, 16 * mebibyte)} {
  // By default glibc raises these thresholds to 32 and 64 MiB, and malloc_trim cannot release the free top of a
  // thread's heap.
  const std::uint64_t threshold = std::max(memory_limit / 32 / std::max(slots, 1U), mebibyte);
  if (memory_limit == 0 || threshold >= 32 * mebibyte) return;
  ::mallopt(M_MMAP_THRESHOLD, static_cast<int>(threshold));
  ::mallopt(M_TRIM_THRESHOLD, static_cast<int>(2 * threshold));
}

bool HeapTrimmer::is_due(const MemoryUse& use, Time now) {
  if (trimming_) return false;
  if (std::exchange(resets_baseline_, false)) {
    min_other_ = use.other;
    max_values_ = use.values;
  }
  min_other_ = std::min(min_other_, use.other);
  max_values_ = std::max(max_values_, use.values);

  // Only a trim can show whether the growth of other memory is free heap or is in use by tasks.
  const bool has_grown = use.other > min_other_ + min_growth_;
  const bool values_have_gone = max_values_ > use.values + min_growth_;
  if (!has_grown || !(use.tight || values_have_gone || !use.changing)) {
    wanted_since_ = never;
    return false;
  }
  wanted_since_ = std::min(wanted_since_, now);
  if (now < not_before_.load() || (!use.tight && now - wanted_since_ < reuse_grace)) return false;
  wanted_since_ = never;
  return trimming_ = resets_baseline_ = true;
}

void HeapTrimmer::trim() {
  const Time start = Clock::now();
  ::malloc_trim(0);
  const Time end = Clock::now();
  not_before_ = end + idle_time_per_trim_time * (end - start);
  trimming_ = false;
}

}  // namespace weft::detail::worker
