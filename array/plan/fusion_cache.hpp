#pragma once

#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "array/graph/fusion.hpp"

namespace weft::detail::arrays {

/// The fused expressions of one computation. All chunks of a node run the same program, so each node is fused once. The
/// exception is a piecewise node, which has a program for each box.
class FusionCache {
 public:
  /// The expression that computes `box` of `node` and converts it to `dtype`. The reference lasts as long as the cache.
  [[nodiscard]] const FusedExpression& get(const Node& node, DType dtype, const Box& box);

 private:
  std::map<std::pair<const Node*, DType>, FusedExpression> expressions_;
  std::deque<FusedExpression> piecewise_expressions_;
  /// How many tasks of a piecewise node start to read a file in one storage chunk. The key is that node, the file's
  /// node, the number of the leaf and the start of the storage chunk.
  std::map<std::tuple<const Node*, const Node*, std::size_t, std::vector<std::int64_t>>, int> reads_;
};

}  // namespace weft::detail::arrays
