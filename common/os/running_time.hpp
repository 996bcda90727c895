#pragma once

#include "common/base/time.hpp"

namespace weft::detail {

/// The clock for time limits that a debugger must not trip. It is the ordinary clock until `exclude_pauses` is called.
/// From then on it advances in steps of a few milliseconds, and stands still while any thread of this process is held.
/// `now` is the present time by the ordinary clock.
[[nodiscard]] Time running_time(Time now = Clock::now());

/// Starts the thread that watches for pauses, which lasts as long as the process. Later calls do nothing. Throws Error.
void exclude_pauses();

}  // namespace weft::detail
