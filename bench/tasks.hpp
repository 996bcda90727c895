#pragma once

#include <weft/weft.hpp>

namespace bench {

/// The leaves of the tree of tasks that `wrapper` makes.
inline constexpr long leaves = 450;

long inc(long x);
long add(long x, long y);

/// Uses `seconds` of its thread's CPU time and returns `index`.
long spin(long index, double seconds);

/// The root task for one input of the workload `nested`. It makes 900 tasks, itself included.
long wrapper(long input);

}  // namespace bench
