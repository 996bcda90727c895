#pragma once

#include <unordered_map>

#include "array/plan/fusion_cache.hpp"

namespace weft::detail::arrays {

/// A part of one step of an iterated stencil.
struct StencilStep {
  const Node* node;
  Box box;
};

/// Lets one task run several steps of an iterated stencil, which is known as temporal blocking. The task computes the
/// earlier steps on somewhat larger boxes than its own, and so exchanges no data with its neighbours in between.
class StencilChains {
 public:
  explicit StencilChains(FusionCache& expressions) : expressions_{expressions} {}

  /// The steps that the task for `box` of `node` runs, in order. The last is that box, and often the only one.
  [[nodiscard]] std::vector<StencilStep> steps_for(const Node& node, const Box& box);

 private:
  /// The stored step before `node`. Null unless there is exactly one, and `node` reads it through several plain views.
  [[nodiscard]] const Node* previous_step(const Node& node);
  /// How many steps come before `node`.
  [[nodiscard]] std::int64_t depth_of(const Node& node);
  /// The smallest box of `previous` that has all which `step` reads of it.
  [[nodiscard]] Box box_read_by(const StencilStep& step, const Node& previous);

  FusionCache& expressions_;
  std::unordered_map<const Node*, std::int64_t> depths_;
};

}  // namespace weft::detail::arrays
