#include "array/execution/common/regions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include <weft/error.hpp>
#include <weft/task.hpp>

#include "array/base/block_bytes.hpp"
#include "array/base/grid.hpp"

namespace weft::detail::arrays {
namespace {

/// Reads the blocks of a file leaf. A loop leaves a block for good, unless the leaf's view is piecewise, so only then
/// are earlier blocks kept.
class FileBlocks {
 public:
  explicit FileBlocks(const Leaf& leaf)
      : leaf_{leaf}, keeps_blocks_{std::ranges::any_of(leaf.view, [](const AxisMap& map) {
          return map.runs != nullptr;
        })} {}

  /// The block with this number, which holds `box`. The reference is valid until the next call.
  const Block& get(std::size_t number, const Box& box) {
    if (number == number_) return block_;
    ++reads_;
    if (keeps_blocks_ && number_) keep(*number_, std::exchange(block_, {}));
    number_ = number;
    if (auto kept = kept_.extract(number)) {
      kept_elements_ -= kept.mapped().size();
      return block_ = std::move(kept.mapped());
    }
    if (!file_) file_ = open_source(*leaf_.file);
    if (block_.shape() != box.shape || block_.dtype() != leaf_.dtype) block_ = Block{leaf_.dtype, box.shape};
    file_->read(box, writable_bytes_of(block_));
    return block_;
  }
  /// How often `get` has changed to another block.
  [[nodiscard]] std::size_t reads() const { return reads_; }

 private:
  static constexpr std::size_t max_kept_bytes = std::size_t{128} << 20;

  void keep(std::size_t number, Block block) {
    if ((kept_elements_ + block.size()) * size_of(leaf_.dtype) > max_kept_bytes) {
      kept_.clear();
      kept_elements_ = 0;
    }
    kept_elements_ += block.size();
    kept_.emplace(number, std::move(block));
  }

  const Leaf& leaf_;
  bool keeps_blocks_;
  std::unique_ptr<Source> file_;
  Block block_;
  std::optional<std::size_t> number_;
  std::size_t reads_ = 0;
  std::map<std::size_t, Block> kept_;
  std::size_t kept_elements_ = 0;
};

/// Locates one leaf's elements for each region in turn, and reads them first if the leaf is a file.
class LeafReader {
 public:
  LeafReader(const Leaf& leaf, const Segments& segments, std::span<const Block>& blocks)
      : leaf_{leaf}, segments_{segments} {
    if (leaf.file) file_ = std::make_unique<FileBlocks>(leaf);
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
    if (file_) layout.file_reads = file_->reads();
    const Shape strides = strides_of(box.shape);
    for (std::size_t axis = 0; axis < leaf_.view.size(); ++axis) {
      const AxisMap& along = leaf_.view[axis];
      const std::int64_t index = along.axis == AxisMap::none ? 0 : start[along.axis];
      layout.first += (along.position(index) - box.start[axis]) * strides[axis];
      if (along.axis != AxisMap::none)
        layout.strides[along.axis] = (along.runs ? run_at(*along.runs, index)->step : along.step) * strides[axis];
    }
    return layout;
  }

 private:
  const Block& block_at(const Shape& start, Box& box) {
    std::size_t number = 0;
    for (std::size_t axis = 0; axis < leaf_.view.size(); ++axis) {
      const std::vector<Segment>& along = segments_[axis];
      const AxisMap& map = leaf_.view[axis];
      std::size_t segment = 0;
      if (map.runs)
        segment = segment_containing(along, map.position(start[map.axis]));
      else if (map.axis != AxisMap::none)
        segment = std::ranges::upper_bound(along, start[map.axis], {}, &Segment::stop) - along.begin();
      number = number * along.size() + segment;
      box.start[axis] = along[segment].start;
      box.shape[axis] = along[segment].length;
    }
    if (file_) return file_->get(number, box);
    check_chunk(blocks_[number], leaf_.dtype, box);
    return blocks_[number];
  }

  const Leaf& leaf_;
  const Segments& segments_;
  std::span<const Block> blocks_;
  std::unique_ptr<FileBlocks> file_;
};

/// Splits the task's box wherever any leaf moves to another block or to another run. Without `follows_runs`, piecewise
/// maps are left out. The grid's bounds are loop indices.
Grid region_grid(const ChunkSpec& spec, bool follows_runs) {
  std::vector<std::vector<std::int64_t>> bounds;
  bounds.reserve(spec.box.shape.size());
  for (std::size_t axis = 0; axis < spec.box.shape.size(); ++axis)
    bounds.push_back({spec.box.start[axis], spec.box.start[axis] + spec.box.shape[axis]});
  for (std::size_t leaf = 0; leaf < spec.segments.size(); ++leaf) {
    const Segments& segments = spec.segments[leaf];  // A leaf of positions has none.
    const View& view = spec.program.leaves[leaf].view;
    for (std::size_t axis = 0; axis < view.size(); ++axis) {
      const AxisMap& map = view[axis];
      if (map.axis == AxisMap::none || (map.runs && !follows_runs)) continue;
      std::vector<std::int64_t>& along = bounds[map.axis];
      const std::int64_t start = along[0], stop = along[1];
      const auto cut_after = [&](const Run& run, std::size_t = 0) { along.push_back(run.end); };
      if (segments.empty())
        for_each_run(map, start, stop, cut_after);
      else if (map.runs)
        for_each_run_in_segments(map, start, stop, segments[axis], cut_after);
      else
        for (const Segment& segment : segments[axis]) along.push_back(segment.stop);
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

/// Calls `visit` with each cell of `grid` inside `box`, whose sides lie on the grid's bounds.
template <class Visit>
void for_each_cell(const Grid& grid, const Box& box, Visit visit) {
  Shape first, counts;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    first.push_back(grid[axis].chunk_at(box.start[axis]));
    counts.push_back(grid[axis].chunk_at(box.start[axis] + box.shape[axis] - 1) - first.back() + 1);
  }
  Shape offset = repeated(grid.size(), 0), index = first;
  do {
    for (std::size_t axis = 0; axis < grid.size(); ++axis) index[axis] = first[axis] + offset[axis];
    visit(box_of(grid, index));
  } while (advance(offset, counts));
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

  const auto visit_region = [&](const Box& box) {
    throw_if_stop_requested();
    const auto first = static_cast<std::uint64_t>(dot(box.start, strides) - dot(spec.box.start, strides));
    Region region{.shape = box.shape, .result = {first, strides}};
    region.leaves.reserve(leaf_readers.size());
    for (LeafReader& reader : leaf_readers) region.leaves.push_back(reader.layout_at(box.start));
    coalesce_axes(region);
    visit(region);
  };
  // All runs within one block of the other leaves come together, so that a file's block is read only once.
  const Grid regions = region_grid(spec, true);
  for_each_cell(region_grid(spec, false), spec.box, [&](const Box& box) { for_each_cell(regions, box, visit_region); });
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
