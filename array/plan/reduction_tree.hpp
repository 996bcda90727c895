#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace weft::detail::arrays {

/// Groups the partial results of a reduction into a tree of merges, as the results are added. The shape of the tree
/// depends only on the number of results and on the fan-in, so floating-point sums are the same in every run.
///
/// `Merge` takes a `std::vector<T>` and returns the merged `T`. The planner's `T` is a future.
template <class T, class Merge>
class ReductionTree {
 public:
  ReductionTree(std::size_t fan_in, Merge merge) : fan_in_{fan_in}, merge_{std::move(merge)} {}

  /// Adds the partial result that `make` returns. Full groups are merged before `make` is called: older tasks run
  /// first, so a merge then frees its inputs before more are made.
  template <class Make>
  void add(Make make) {
    for (std::size_t level = 0; levels_[level].size() == fan_in_; ++level) {
      if (level + 1 == levels_.size()) levels_.emplace_back();
      levels_[level + 1].push_back(merge_(std::exchange(levels_[level], {})));
    }
    levels_[0].push_back(make());
  }

  /// Merges the incomplete groups, and returns the inputs of the last merge, which is left to the caller.
  [[nodiscard]] std::vector<T> finish() && {
    for (std::size_t level = 0; level + 1 < levels_.size(); ++level)
      levels_[level + 1].push_back(levels_[level].size() == 1 ? levels_[level][0] : merge_(levels_[level]));
    return std::move(levels_.back());
  }

 private:
  std::size_t fan_in_;
  Merge merge_;
  /// The results that are not merged yet, by their height in the tree.
  std::vector<std::vector<T>> levels_ = std::vector<std::vector<T>>(1);
};

}  // namespace weft::detail::arrays
