#pragma once

#include <map>
#include <utility>

#include "array/graph/fusion.hpp"

namespace weft::detail::arrays {

/// The fused expressions of one computation. All chunks of a node run the same program, so each node is fused once.
class FusionCache {
 public:
  /// The expression that computes `node` and converts it to `dtype`. The reference lasts as long as the cache.
  [[nodiscard]] const FusedExpression& get(const Node& node, DType dtype);

 private:
  std::map<std::pair<const Node*, DType>, FusedExpression> expressions_;
};

}  // namespace weft::detail::arrays
