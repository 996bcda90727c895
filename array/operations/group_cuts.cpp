#include "array/operations/group_cuts.hpp"

#include "array/graph/fusion.hpp"
#include "array/plan/input_segments.hpp"

namespace weft::detail::arrays {
namespace {

/// Whether reading a range of a file's axis costs no more than its share of the storage chunks.
bool can_read_in_parts(const SourceInfo& file, std::size_t axis) {
  constexpr std::int64_t min_contiguous_elements = 1024;
  return !file.is_compressed &&
         AroundAxis{file.storage_chunk, static_cast<std::int64_t>(axis)}.inner >= min_contiguous_elements;
}

/// The small operands that serve the whole axis, as a climatology or a weight does. They are in memory throughout.
std::vector<const Node*> lasting_operands(const Node& input, const Box& first, const Box& last) {
  std::vector<const Node*> operands = fuse(input, input.dtype, first).leaves;
  const std::vector<const Node*> at_end = fuse(input, input.dtype, last).leaves;
  std::erase_if(operands, [&](const Node* operand) {
    return element_count(operand->shape) > element_count(input.shape) / 2 || std::ranges::count(at_end, operand) == 0;
  });
  return operands;
}

}  // namespace

std::vector<Cut> cuts_of(const Node& input, std::int64_t axis) {
  std::vector<Cut> cuts(input.shape[axis], input.is_materialized ? Cut::never : Cut::allowed);
  const Grid grid = without_empty_chunks(input.grid);
  const std::int64_t count = grid[axis].count();
  for (std::int64_t chunk = 0; chunk < count; ++chunk) cuts[grid[axis].start(chunk)] = Cut::required;
  if (input.is_materialized || element_count(input.shape) == 0) return cuts;

  const auto box_at = [&](std::int64_t chunk) {
    Shape index = repeated(grid.size(), 0);
    index[axis] = chunk;
    return box_of(grid, index);
  };
  const auto forbid_between = [&](std::int64_t start, std::int64_t stop) {
    std::fill(cuts.begin() + start + 1, cuts.begin() + stop, Cut::never);
  };
  const std::vector<const Node*> lasting = lasting_operands(input, box_at(0), box_at(count - 1));
  FusedExpression fused;
  for (std::int64_t chunk = 0; chunk < count; ++chunk) {
    const Box box = box_at(chunk);
    if (chunk == 0 || input.is_piecewise) fused = fuse(input, input.dtype, box);
    for (std::size_t i = 0; i < fused.leaves.size(); ++i) {
      const Leaf& leaf = fused.program.leaves[i];
      const auto along = std::ranges::find(leaf.view, axis, &AxisMap::axis);
      const auto leaf_axis = static_cast<std::size_t>(along - leaf.view.begin());
      if (along == leaf.view.end() || leaf.kind == Leaf::Kind::positions ||
          (leaf.file ? can_read_in_parts(*leaf.file, leaf_axis) : std::ranges::count(lasting, fused.leaves[i]) != 0))
        continue;
      std::int64_t start = box.start[axis];
      const std::int64_t stop = start + box.shape[axis];
      if (!leaf.file || along->runs) {
        forbid_between(start, stop);
        continue;
      }
      for (const Segment& segment : storage_chunk_segments(leaf, leaf_axis, *leaf.file, start, stop))
        forbid_between(std::exchange(start, segment.stop), segment.stop);
    }
  }
  return cuts;
}

}  // namespace weft::detail::arrays
