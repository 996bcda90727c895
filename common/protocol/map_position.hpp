#pragma once

#include <cstdint>

namespace weft::detail {

/// The place in a `map` that a row of tasks is expected to have, given that of the row before. Zero stands for a task
/// outside any map. Only the difference from this is sent, so the tasks of a map add nothing to a message.
[[nodiscard]] inline std::uint32_t likely_map_position_after(std::uint32_t previous) {
  return previous != 0 ? previous + 1 : 0;
}

}  // namespace weft::detail
