#pragma once

#include <algorithm>
#include <vector>

#include "array/execution/common/chunk_spec.hpp"
#include "array/graph/chunk_operation.hpp"

/// Merges the partial results of a reduction in a tree. The shape of the tree depends only on the number of results and
/// on the fan-in, so floating-point sums are the same in every run.
namespace weft::detail::arrays {

/// Merges neighbouring parts, level by level, until at most `fan_in` remain, and returns those for the last merge.
/// `merge` takes a `std::vector<T>` of two or more parts in their order, and returns a `T`.
template <class T, class Merge>
[[nodiscard]] std::vector<T> merge_in_groups(std::vector<T> parts, std::size_t fan_in, Merge merge) {
  while (parts.size() > fan_in) {
    std::vector<T> merged;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto last = first + std::min(static_cast<std::ptrdiff_t>(fan_in), parts.end() - first);
      merged.push_back(last - first == 1 ? *first : merge(std::vector<T>(first, last)));
      first = last;
    }
    parts = std::move(merged);
  }
  return parts;
}

/// How many parts of this size one task merges. A merge holds all of its inputs at once.
[[nodiscard]] inline std::size_t fan_in_for(double part_bytes) { return part_bytes > 0x1p20 ? 4 : 16; }

/// Adds the tasks that merge blocks of a reduction's states and finalize the result.
[[nodiscard]] TaskId merge_reduction(ChunkPlanner& planner, Reduction reduction, std::vector<TaskId> states,
                                     const Finalizer& finalizer);

}  // namespace weft::detail::arrays
