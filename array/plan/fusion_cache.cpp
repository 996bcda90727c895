#include "array/plan/fusion_cache.hpp"

#include "array/plan/input_segments.hpp"

namespace weft::detail::arrays {
namespace {

/// How many of the grid's tasks would decompress each storage chunk of the file, on average.
double reads_per_storage_chunk(const Leaf& leaf, const SourceInfo& file, const Grid& grid) {
  double average = 1;
  for (std::size_t axis = 0; axis < leaf.view.size(); ++axis) {
    if (leaf.view[axis].axis == AxisMap::none) continue;
    const AxisChunks& axis_chunks = grid[leaf.view[axis].axis];
    const auto storage_chunks = [&](std::int64_t from, std::int64_t to) {
      return static_cast<double>(
          storage_chunk_segments(leaf, axis, file.storage_chunk[axis], axis_chunks.start(from), axis_chunks.start(to))
              .size());
    };
    double reads = 0;
    for (std::int64_t chunk = 0; chunk < axis_chunks.count(); ++chunk) reads += storage_chunks(chunk, chunk + 1);
    average *= reads / storage_chunks(0, axis_chunks.count());
  }
  return average;
}

FusedExpression fuse_for_tasks(const Node& node, DType dtype) {
  FusedExpression fused = fuse(node, dtype);
  if (element_count(node.shape) == 0) return fused;
  for (std::size_t i = 0; i < fused.leaves.size(); ++i) {
    Leaf& leaf = fused.program.leaves[i];
    // If many tasks would decompress the same storage chunk, the file is read once in chunks of its own, which the
    // tasks then share.
    if (leaf.file && leaf.file->is_compressed && fused.leaves[i] != &node &&
        reads_per_storage_chunk(leaf, *leaf.file, node.grid) > 4) {
      leaf.kind = Leaf::Kind::blocks;
      leaf.file.reset();
    }
  }
  return fused;
}

}  // namespace

const FusedExpression& FusionCache::get(const Node& node, DType dtype) {
  const auto [entry, is_new] = expressions_.try_emplace({&node, dtype});
  if (is_new) entry->second = fuse_for_tasks(node, dtype);
  return entry->second;
}

}  // namespace weft::detail::arrays
