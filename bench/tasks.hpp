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

/// Combines neighbouring futures, level by level, until one is left. An odd last one moves up.
template <class T, class Combine>
weft::Future<T> reduce_in_pairs(std::vector<weft::Future<T>> level, Combine combine) {
  while (level.size() > 1) {
    std::vector<weft::Future<T>> above;
    for (std::size_t i = 1; i < level.size(); i += 2) above.push_back(combine(level[i - 1], level[i]));
    if (level.size() % 2 == 1) above.push_back(level.back());
    level = std::move(above);
  }
  return level[0];
}

}  // namespace bench
