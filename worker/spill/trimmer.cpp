#include "worker/spill/trimmer.hpp"

#include <malloc.h>

#include <algorithm>

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;
// Unless memory is tight, freed pages get this long to be used again.
constexpr Duration patience = 500ms;
// It may take one part in this many of the time.
constexpr int rest_per_trim = 20;

}  // namespace

Trimmer::Trimmer(std::uint64_t memory_limit, std::uint32_t slots)
    : notable_{std::clamp(memory_limit / 32, mebibyte, 16 * mebibyte)} {
  // Left to itself, glibc raises these to 32 and 64 MiB, and no trim reaches the free end of a thread's heap.
  const std::uint64_t threshold = std::max(memory_limit / 32 / std::max(slots, 1U), mebibyte);
  if (memory_limit == 0 || threshold >= 32 * mebibyte) return;
  ::mallopt(M_MMAP_THRESHOLD, static_cast<int>(threshold));
  ::mallopt(M_TRIM_THRESHOLD, static_cast<int>(2 * threshold));
}

bool Trimmer::is_due(const MemoryUse& use, Time now) {
  if (trimming_) return false;
  if (std::exchange(starts_afresh_, false)) {
    min_other_ = use.other;
    max_values_ = use.values;
  }
  min_other_ = std::min(min_other_, use.other);
  max_values_ = std::max(max_values_, use.values);

  // Whether what has come since is free, or in use by tasks, only a trim can tell.
  const bool has_grown = use.other > min_other_ + notable_;
  const bool values_have_gone = max_values_ > use.values + notable_;
  if (!has_grown || !(use.tight || values_have_gone || !use.changing)) {
    wanted_since_ = never;
    return false;
  }
  wanted_since_ = std::min(wanted_since_, now);
  if (now < not_before_.load() || (!use.tight && now - wanted_since_ < patience)) return false;
  wanted_since_ = never;
  return trimming_ = starts_afresh_ = true;
}

void Trimmer::trim() {
  const Time start = Clock::now();
  ::malloc_trim(0);
  const Time end = Clock::now();
  not_before_ = end + rest_per_trim * (end - start);
  trimming_ = false;
}

}  // namespace weft::detail
