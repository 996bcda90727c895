#pragma once

#include "array/base/grid.hpp"
#include "array/base/segments.hpp"

/// Works out which parts of a leaf one task reads.
namespace weft::detail::arrays {

/// The chunks of `grid` that a loop over `box` reads through `view`. Each segment covers a whole chunk.
[[nodiscard]] Segments chunk_segments(const Grid& grid, const View& view, const Box& box);
/// The segments of a single block that covers `block` of a leaf, and has all that a loop over `box` reads through
/// `view`.
[[nodiscard]] Segments block_segments(const Box& block, const View& view, const Box& box);
/// The parts of a file's storage chunks that a loop over `box` reads through the leaf's view.
[[nodiscard]] Segments file_segments(const Leaf& leaf, const SourceInfo& file, const Box& box);
/// The storage chunks on one axis of a file that the loop visits from `start` to `stop`.
[[nodiscard]] std::vector<Segment> storage_chunk_segments(const Leaf& leaf, std::size_t axis, const SourceInfo& file,
                                                          std::int64_t start, std::int64_t stop);

/// Shrinks each segment to the elements that a loop over `box` reaches.
[[nodiscard]] Segments trim_segments(Segments segments, const View& view, const Box& box);
/// Undoes `trim_segments` for each segment of `needed` that still has more than two thirds of its length in `whole`.
[[nodiscard]] Segments widen_segments(Segments needed, const Segments& whole);
/// How many segments each axis has.
[[nodiscard]] Shape segment_counts(const Segments& segments);
/// The index in `grid` of the chunk that holds the segment `index[axis]` of each axis.
[[nodiscard]] Shape chunk_of_segments(const Grid& grid, const Segments& segments, const Shape& index);
/// The number of elements that the segments cover.
[[nodiscard]] std::int64_t segment_volume(const Segments& segments);

}  // namespace weft::detail::arrays
