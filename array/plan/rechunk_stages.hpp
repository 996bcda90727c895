#pragma once

#include <map>
#include <tuple>

#include "array/graph/node.hpp"

/// A loop in which every task needs a little of every stored chunk, as after an all-to-all rechunk, would take a task
/// for each pair of chunks. It takes far fewer if the elements first move through one or two intermediate grids.
namespace weft::detail::arrays {

/// The grids through which an array in the chunks `stored` moves before a loop in the chunks `loop` reads it through
/// `view`. There are at most two, and their chunks are about as large as those at the ends. So a task needs no more
/// memory than without them, and the plan is the same on every cluster, which a checkpoint relies on.
///
/// If the loop `is_piecewise`, each of its tasks has a view of its own. The grids then depend only on which axes the
/// view follows, so that the tasks share them.
[[nodiscard]] std::vector<Grid> intermediate_grids(const Grid& stored, DType dtype, const View& view, const Grid& loop,
                                                   bool is_piecewise = false);

/// Owns the nodes of one computation's intermediate grids.
class RechunkStages {
 public:
  /// The node whose chunks the tasks of `looped` read in place of those of `stored`. That is usually `stored` itself.
  [[nodiscard]] const Node& input_for(const Node& looped, const Node& stored, const View& view);

 private:
  [[nodiscard]] const Node& stage_of(const Node& previous, Grid grid);

  std::map<std::tuple<const Node*, const Node*, View>, const Node*> inputs_;
  std::multimap<const Node*, NodePtr> stages_;  ///< By the node that each reads.
};

}  // namespace weft::detail::arrays
