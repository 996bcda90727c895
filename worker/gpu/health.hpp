#pragma once

#include <cstdint>
#include <string>

#include "common/base/time.hpp"

namespace weft::detail::gpu {

enum class Condition {
  healthy,
  faulty,    ///< Busy, unavailable, hung or wrong: to be quarantined.
  taken,     ///< Its compute mode keeps us out.
  untested,  ///< The driver, the build or the probe failed, through no fault of the card.
};

struct Health {
  Condition condition = Condition::healthy;
  std::string reason{};            ///< Empty when healthy.
  std::uint64_t burn_passes = 0;   ///< Of checked arithmetic.
  std::uint64_t burned_bytes = 0;  ///< Of memory written and checked.
};

/// Runs the health kernel on a card and checks its result, then burns the card for `burn`. It may hang, and it leaves
/// what it allocated to the end of the process, so only a probe process calls it.
[[nodiscard]] Health examine(const std::string& uuid, Duration burn);

}  // namespace weft::detail::gpu
