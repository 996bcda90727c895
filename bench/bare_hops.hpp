#pragma once

#include <vector>

namespace bench {

/// The lower bound for a task's round trip: the seconds that each of `rounds` small messages takes over loopback TCP
/// from this process to a second, on to a third, and back the same way. Throws std::system_error.
[[nodiscard]] std::vector<double> time_bare_hops(long rounds);

}  // namespace bench
