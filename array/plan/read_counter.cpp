#include "array/plan/read_counter.hpp"

namespace weft::detail::arrays {
namespace {

/// How many chunks of a loop axis read, through `map`, any operand index from `low` to `high` inclusive.
std::int64_t chunks_reaching(const AxisChunks& axis_chunks, const AxisMap& map, std::int64_t low, std::int64_t high) {
  const std::int64_t step = std::abs(map.step);
  const std::int64_t near = map.step > 0 ? low - map.start : map.start - high;
  const std::int64_t far = near + (high - low);
  if (far < 0) return 0;
  const std::int64_t first = (std::max<std::int64_t>(near, 0) + step - 1) / step;
  const std::int64_t last = std::min(far / step, axis_chunks.start(axis_chunks.count()) - 1);
  return first > last ? 0 : axis_chunks.chunk_at(last) - axis_chunks.chunk_at(first) + 1;
}

}  // namespace

std::int64_t ReadCounter::count(const Box& box) const {
  std::int64_t reads = reads_of_every_chunk_;
  for (const auto& [grid, view] : loops_) {
    Shape counts = chunk_counts(*grid);
    bool is_reached = true;
    for (std::size_t axis = 0; axis < view->size(); ++axis) {
      const AxisMap& map = (*view)[axis];
      const std::int64_t low = box.start[axis], high = low + box.shape[axis] - 1;
      if (map.axis == AxisMap::none)
        is_reached &= map.start >= low && map.start <= high;
      else
        counts[map.axis] = chunks_reaching((*grid)[map.axis], map, low, high);
    }
    if (is_reached) reads += element_count(counts);
  }
  return reads;
}

}  // namespace weft::detail::arrays
