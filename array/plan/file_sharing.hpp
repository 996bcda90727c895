#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// Finds the files that several operations of a computation read, so that one task can read each chunk for all of them.
///
/// Reads are shared only within a *pass* over the files. A loop that needs a reduction of a file, as `x - x.mean()`
/// does, belongs to a later pass than that reduction. To share between the two, workers would have to hold all of `x`.
///
/// The graph is built once to `record` the reads. If `choose` then finds a gain, the graph is built again, and this
/// time `chunks_for` redirects them.
class FileSharing {
 public:
  /// Records that a task for `reader` loops over `box` of `looped`, and reads `file` through `leaf`.
  void record(const Node& reader, const Node& looped, const Node& file, const Leaf& leaf, const Box& box);
  /// Decides which reads are shared, and returns whether any are.
  [[nodiscard]] bool choose();
  /// The node whose chunks a loop over `looped` reads in place of `file`. Null if the loop reads the file itself.
  [[nodiscard]] const Node* chunks_for(const Node& looped, const Node& file);

 private:
  /// The reads of one file in one pass.
  struct Reads {
    std::unordered_set<const Node*> readers{};
    std::unordered_set<std::int64_t> chunks{};  ///< The numbers of the file's chunks that the reads reach.
    double elements_read = 0;
    double elements_in_chunks = 0;
    const Node* shared = nullptr;
  };
  struct Position {
    int pass = 0;
    bool reads_files = false;
  };

  [[nodiscard]] int pass_of(const Node& node);

  bool has_chosen_ = false;
  std::map<std::pair<const Node*, int>, Reads> reads_;  ///< By the file's node and the pass.
  std::unordered_map<const Node*, Position> positions_;
  std::vector<array::Array> later_passes_;  ///< Copies of files' nodes, so that each pass has chunks of its own.
};

}  // namespace weft::detail::arrays
