#include "array/pieces.hpp"

#include <fmt/core.h>

#include <map>

#include <weft/error.hpp>
#include <weft/task.hpp>

#include "array/block_bytes.hpp"
#include "array/grid.hpp"

namespace weft::detail::arrays {
namespace {

std::map<std::string, Opener>& formats() {
  static auto* const all = new std::map<std::string, Opener>;  // Used from static constructors.
  return *all;
}

/// Finds a leaf's elements for one piece after another.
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

  Walk walk_from(const Shape& start) {
    Box box{repeated(leaf_.view.size(), 0), leaf_.shape};
    Walk walk{leaf_.first, repeated(start.size(), 0)};
    if (leaf_.kind != Leaf::Kind::positions) walk.block = &block_at(start, box);
    const Shape strides = strides_of(box.shape);
    for (std::size_t axis = 0; axis < leaf_.view.size(); ++axis) {
      const Along& along = leaf_.view[axis];
      walk.first += (along.start - box.start[axis]) * strides[axis];
      if (along.axis == Along::none) continue;
      walk.first += along.step * start[along.axis] * strides[axis];
      walk.strides[along.axis] = along.step * strides[axis];
    }
    return walk;
  }

 private:
  const Block& block_at(const Shape& start, Box& box) {
    std::size_t number = 0;
    for (std::size_t axis = 0; axis < leaf_.view.size(); ++axis) {
      const std::vector<Segment>& along = segments_[axis];
      const std::int64_t followed = leaf_.view[axis].axis;
      const auto segment = followed == Along::none
                               ? along.begin()
                               : std::ranges::upper_bound(along, start[followed], {}, &Segment::stop);
      number = number * along.size() + (segment - along.begin());
      box.start[axis] = segment->start;
      box.shape[axis] = segment->length;
    }
    if (!leaf_.file) {
      expect_chunk(blocks_[number], leaf_.dtype, box);
      return blocks_[number];
    }
    if (!file_) file_ = formats().at(leaf_.file->format)(*leaf_.file);
    if (number != number_read_) {
      if (read_.shape() != box.shape || read_.dtype() != leaf_.dtype) read_ = Block{leaf_.dtype, box.shape};
      file_->read(box, writable_bytes_of(read_));
      number_read_ = number;
    }
    return read_;
  }

  const Leaf& leaf_;
  const Segments& segments_;
  std::span<const Block> blocks_;
  std::unique_ptr<Source> file_;
  Block read_;
  std::optional<std::size_t> number_read_;
};

/// Cuts the work's box wherever any leaf moves to another block. Its bounds are those of the loop.
Grid pieces_of(const Work& work) {
  std::vector<std::vector<std::int64_t>> bounds;
  bounds.reserve(work.box.shape.size());
  for (std::size_t axis = 0; axis < work.box.shape.size(); ++axis)
    bounds.push_back({work.box.start[axis], work.box.start[axis] + work.box.shape[axis]});
  for (std::size_t leaf = 0; leaf < work.segments.size(); ++leaf) {
    for (std::size_t axis = 0; axis < work.segments[leaf].size(); ++axis) {
      const std::int64_t followed = work.program.leaves[leaf].view[axis].axis;
      if (followed == Along::none) continue;
      for (const Segment& segment : work.segments[leaf][axis]) bounds[followed].push_back(segment.stop);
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

void join_axes(Piece& piece) {
  std::vector<Shape*> all{&piece.result.strides};
  for (Walk& leaf : piece.leaves) all.push_back(&leaf.strides);
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < piece.shape.size(); ++axis) {
    const std::int64_t length = piece.shape[axis];
    if (length == 1) continue;
    const auto runs_on = [&](const Shape* strides) { return (*strides)[kept - 1] == (*strides)[axis] * length; };
    if (kept > 0 && std::ranges::all_of(all, runs_on))
      piece.shape[kept - 1] *= length;
    else
      piece.shape[kept++] = length;
    for (Shape* strides : all) (*strides)[kept - 1] = (*strides)[axis];
  }
  piece.shape.resize(kept);
  for (Shape* strides : all) strides->resize(kept);
  if (kept > 0) return;
  piece.shape.push_back(1);
  for (Shape* strides : all) strides->push_back(1);
}

bool register_format(const char* format, Opener open) noexcept { return formats().emplace(format, open).second; }

Shape result_shape(const Work& work) {
  Shape shape = work.box.shape;
  for (const std::int64_t axis : work.reduced) shape[axis] = 1;
  return shape;
}

void for_each_piece(const Work& work, const std::vector<Block>& blocks, const std::function<void(const Piece&)>& take) {
  if (count_of(work.box.shape) == 0) return;
  std::vector<LeafReader> readers;
  readers.reserve(work.segments.size());
  std::span<const Block> unclaimed{blocks};
  for (std::size_t leaf = 0; leaf < work.segments.size(); ++leaf)
    readers.emplace_back(work.program.leaves[leaf], work.segments[leaf], unclaimed);
  Shape strides = strides_of(result_shape(work));
  for (const std::int64_t axis : work.reduced) strides[axis] = 0;

  const Grid grid = pieces_of(work);
  const Shape counts = counts_of(grid);
  Shape index = repeated(counts.size(), 0);
  do {
    heed_stop();
    const Box box = box_of(grid, index);
    const auto first = static_cast<std::uint64_t>(dot(box.start, strides) - dot(work.box.start, strides));
    Piece piece{.shape = box.shape, .result = {first, strides}};
    for (LeafReader& reader : readers) piece.leaves.push_back(reader.walk_from(box.start));
    join_axes(piece);
    take(piece);
  } while (advance(index, counts));
}

void expect_chunk(const Block& block, DType dtype, const Box& box) {
  if (block.dtype() == dtype && block.shape() == box.shape) return;
  throw Error{fmt::format(
      "the chunk at {} should be {} of shape {}, but its task returned {} of shape {}. Tell map_blocks or from_futures "
      "the type and the chunks that the task makes.",
      text_of(box.start), name_of(dtype), text_of(box.shape), name_of(block.dtype()), text_of(block.shape()))};
}

void heed_stop() {
  if (this_task::stop_requested()) throw Cancelled{"the computation of a chunk was stopped."};
}

}  // namespace weft::detail::arrays
