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
          storage_chunk_segments(leaf, axis, file, axis_chunks.start(from), axis_chunks.start(to)).size());
    };
    double reads = 0;
    for (std::int64_t chunk = 0; chunk < axis_chunks.count(); ++chunk) reads += storage_chunks(chunk, chunk + 1);
    average *= reads / storage_chunks(0, axis_chunks.count());
  }
  return average;
}

/// If many tasks would decompress the same storage chunk, the file is read once in chunks of its own, which the tasks
/// then share. `reads_of` gives the number of those tasks for a leaf.
template <class ReadsOf>
void share_compressed_files(FusedExpression& fused, const Node& node, ReadsOf reads_of) {
  for (std::size_t i = 0; i < fused.leaves.size(); ++i) {
    Leaf& leaf = fused.program.leaves[i];
    if (leaf.file && leaf.file->is_compressed && fused.leaves[i] != &node && reads_of(i, *leaf.file) > 4) {
      leaf.kind = Leaf::Kind::blocks;
      leaf.file.reset();
    }
  }
}

}  // namespace

const FusedExpression& FusionCache::get(const Node& node, DType dtype, const Box& box) {
  if (node.is_piecewise) {
    FusedExpression& fused = piecewise_expressions_.emplace_back(fuse(node, dtype, box));
    // The other tasks' views are not known here, so the tasks are counted as they come.
    share_compressed_files(fused, node, [&](std::size_t leaf, const SourceInfo& file) {
      Shape first_storage_chunk;
      for (const std::vector<Segment>& segments : file_segments(fused.program.leaves[leaf], file, box))
        first_storage_chunk.push_back(file.storage_chunk_at(first_storage_chunk.size(), segments.front().start).first);
      return ++reads_[{&node, fused.leaves[leaf], leaf, std::move(first_storage_chunk)}];
    });
    return fused;
  }
  const auto [entry, is_new] = expressions_.try_emplace({&node, dtype});
  FusedExpression& fused = entry->second;
  if (!is_new) return fused;
  fused = fuse(node, dtype);
  if (element_count(node.shape) == 0) return fused;
  share_compressed_files(fused, node, [&](std::size_t leaf, const SourceInfo& file) {
    return reads_per_storage_chunk(fused.program.leaves[leaf], file, node.grid);
  });
  return fused;
}

}  // namespace weft::detail::arrays
