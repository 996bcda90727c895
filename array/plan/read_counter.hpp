#pragma once

#include "array/base/grid.hpp"
#include "array/base/program.hpp"

namespace weft::detail::arrays {

/// Counts how many tasks of one computation read each chunk of a materialized node.
class ReadCounter {
 public:
  /// Records one more read of every chunk, as by `map_blocks` or by the user.
  void add_read_of_every_chunk() { ++reads_of_every_chunk_; }
  /// Records that a task for each chunk of `grid` reads the node through `view`. The grid is not empty. Both arguments
  /// must outlive the counter.
  void add_loop(const Grid& grid, const View& view) { loops_.emplace_back(&grid, &view); }

  /// How often the chunk at `box` is read, if all of the recorded tasks are needed.
  [[nodiscard]] std::int64_t count(const Box& box) const;

 private:
  std::int64_t reads_of_every_chunk_ = 0;
  std::vector<std::pair<const Grid*, const View*>> loops_;
};

}  // namespace weft::detail::arrays
