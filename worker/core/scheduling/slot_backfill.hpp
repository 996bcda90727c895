#pragma once

#include "worker/core/scheduling/slot_scheduler.hpp"

namespace weft::detail::worker {

/// The first ready task lacks slots, and the free ones are kept for it. Returns a later task that can use them
/// meanwhile, because it is expected to end before the first could start, or leaves it enough. Null if there is none.
[[nodiscard]] LocalTask* find_backfill(const SlotScheduler& slots, const LocalTask& first, Time now);

}  // namespace weft::detail::worker
