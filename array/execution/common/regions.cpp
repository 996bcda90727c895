#include "array/execution/common/regions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include <weft/error.hpp>
#include <weft/task.hpp>

#include "array/base/block_bytes.hpp"
#include "array/base/grid.hpp"

namespace weft::detail::arrays {
namespace {

/// Locates one leaf's elements for each region in turn, and reads them first if the leaf is a file.
class LeafReader {
 public:
  LeafReader(const Leaf& leaf, const Segments& segments, std::span<const Block>& blocks)
      : leaf_{leaf}, segments_{segments} {
    if (leaf.kind != Leaf::Kind::blocks) return;
    std::size_t count = 1;
    for (const std::vector<Segment>& along : segments) count *= along.size();
    blocks_ = blocks.first(count);
    blocks = blocks.subspan(count);
  }

  OperandLayout layout_at(const Shape& start) {
    Box box{repeated(leaf_.view.size(), 0), leaf_.shape};
    OperandLayout layout{leaf_.first, repeated(start.size(), 0)};
    if (leaf_.kind != Leaf::Kind::positions) layout.block = &block_at(start, box);
    const Shape strides = strides_of(box.shape);
    for (std::size_t axis = 0; axis < leaf_.view.size(); ++axis) {
      const AxisMap& along = leaf_.view[axis];
      layout.first += (along.start - box.start[axis]) * strides[axis];
      if (along.axis == AxisMap::none) continue;
      layout.first += along.step * start[along.axis] * strides[axis];
      layout.strides[along.axis] = along.step * strides[axis];
    }
    return layout;
  }

 private:
  const Block& block_at(const Shape& start, Box& box) {
    std::size_t number = 0;
    for (std::size_t axis = 0; axis < leaf_.view.size(); ++axis) {
      const std::vector<Segment>& along = segments_[axis];
      const std::int64_t loop_axis = leaf_.view[axis].axis;
      const auto segment = loop_axis == AxisMap::none
                               ? along.begin()
                               : std::ranges::upper_bound(along, start[loop_axis], {}, &Segment::stop);
      number = number * along.size() + (segment - along.begin());
      box.start[axis] = segment->start;
      box.shape[axis] = segment->length;
    }
    if (!leaf_.file) {
      check_chunk(blocks_[number], leaf_.dtype, box);
      return blocks_[number];
    }
    if (!file_) file_ = open_source(*leaf_.file);
    if (number != file_block_number_) {
      if (file_block_.shape() != box.shape || file_block_.dtype() != leaf_.dtype)
        file_block_ = Block{leaf_.dtype, box.shape};
      file_->read(box, writable_bytes_of(file_block_));
      file_block_number_ = number;
    }
    return file_block_;
  }

  const Leaf& leaf_;
  const Segments& segments_;
  std::span<const Block> blocks_;
  std::unique_ptr<Source> file_;
  Block file_block_;
  std::optional<std::size_t> file_block_number_;
};

/// Splits the task's box into regions wherever any leaf moves to another block. The grid's bounds are loop indices.
Grid region_grid(const ChunkSpec& spec) {
  std::vector<std::vector<std::int64_t>> bounds;
  bounds.reserve(spec.box.shape.size());
  for (std::size_t axis = 0; axis < spec.box.shape.size(); ++axis)
    bounds.push_back({spec.box.start[axis], spec.box.start[axis] + spec.box.shape[axis]});
  for (std::size_t leaf = 0; leaf < spec.segments.size(); ++leaf) {
    for (std::size_t axis = 0; axis < spec.segments[leaf].size(); ++axis) {
      const std::int64_t loop_axis = spec.program.leaves[leaf].view[axis].axis;
      if (loop_axis == AxisMap::none) continue;
      for (const Segment& segment : spec.segments[leaf][axis]) bounds[loop_axis].push_back(segment.stop);
    }
  }
  Grid grid;
  for (std::vector<std::int64_t>& along : bounds) {
    std::ranges::sort(along);
    along.erase(std::unique(along.begin(), along.end()), along.end());
    grid.emplace_back(std::move(along));
  }
  return grid;
}

}  // namespace

void coalesce_axes(Region& region) {
  std::vector<Shape*> all{&region.result.strides};
  for (OperandLayout& leaf : region.leaves) all.push_back(&leaf.strides);
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
    const std::int64_t length = region.shape[axis];
    if (length == 1) continue;
    const auto is_contiguous = [&](const Shape* strides) { return (*strides)[kept - 1] == (*strides)[axis] * length; };
    if (kept > 0 && std::ranges::all_of(all, is_contiguous))
      region.shape[kept - 1] *= length;
    else
      region.shape[kept++] = length;
    for (Shape* strides : all) (*strides)[kept - 1] = (*strides)[axis];
  }
  region.shape.resize(kept);
  for (Shape* strides : all) strides->resize(kept);
  if (kept > 0) return;
  region.shape.push_back(1);
  for (Shape* strides : all) strides->push_back(1);
}

void for_each_region(const ChunkSpec& spec, const std::vector<Block>& blocks,
                     const std::function<void(const Region&)>& visit) {
  if (element_count(spec.box.shape) == 0) return;
  std::vector<LeafReader> leaf_readers;
  leaf_readers.reserve(spec.segments.size());
  std::span<const Block> remaining_blocks{blocks};
  for (std::size_t leaf = 0; leaf < spec.segments.size(); ++leaf)
    leaf_readers.emplace_back(spec.program.leaves[leaf], spec.segments[leaf], remaining_blocks);
  Shape strides = strides_of(result_shape(spec));
  for (const std::int64_t axis : spec.reduced) strides[axis] = 0;

  const Grid grid = region_grid(spec);
  const Shape counts = chunk_counts(grid);
  Shape index = repeated(counts.size(), 0);
  do {
    throw_if_stop_requested();
    const Box box = box_of(grid, index);
    const auto first = static_cast<std::uint64_t>(dot(box.start, strides) - dot(spec.box.start, strides));
    Region region{.shape = box.shape, .result = {first, strides}};
    for (LeafReader& reader : leaf_readers) region.leaves.push_back(reader.layout_at(box.start));
    coalesce_axes(region);
    visit(region);
  } while (advance(index, counts));
}

void check_chunk(const Block& block, DType dtype, const Box& box) {
  if (block.dtype() == dtype && block.shape() == box.shape) return;
  throw Error{fmt::format(
      "the chunk at {} should be {} of shape {}, but its task returned {} of shape {}. Tell map_blocks or from_futures "
      "the type and the chunks that the task makes.",
      format_shape(box.start), name_of(dtype), format_shape(box.shape), name_of(block.dtype()),
      format_shape(block.shape()))};
}

void throw_if_stop_requested() {
  if (this_task::stop_requested()) throw Cancelled{"the computation of a chunk was stopped."};
}

}  // namespace weft::detail::arrays
