#pragma once

#include <cstdint>

namespace weft::detail::worker {

/// How a worker's memory is used at one moment.
struct MemoryUse {
  std::uint64_t values = 0;  ///< The bytes of values that are in memory and could be spilled.
  std::uint64_t other = 0;   ///< The rest of the resident bytes.
  bool tight = false;        ///< The total is above the watermark at which spilling starts.
  bool can_spill = true;     ///< False after a write has failed or hung.
  bool changing = false;     ///< Tasks, writes or fetches are under way, so another measurement is worthwhile.
};

}  // namespace weft::detail::worker
