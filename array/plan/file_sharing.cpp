#include "array/plan/file_sharing.hpp"

#include "array/plan/input_segments.hpp"

namespace weft::detail::arrays {
namespace {

/// Larger chunks are not shared. A fused task streams through them, and they may not fit in a worker.
constexpr double max_shared_chunk_bytes = 0x1p27;

/// The elements that a loop over `box` has to read or decompress.
double elements_read(const Leaf& leaf, const SourceInfo& file, const Box& box) {
  const Segments segments = file_segments(leaf, file, box);
  double elements = 1;
  for (std::size_t axis = 0; axis < segments.size(); ++axis) {
    std::int64_t length = 0;
    for (const Segment& segment : segments[axis])
      length += file.is_compressed ? file.storage_chunk_at(axis, segment.start).second : segment.length;
    elements *= static_cast<double>(length);
  }
  return elements;
}

}  // namespace

void FileSharing::record(const Node& reader, const Node& looped, const Node& file, const Leaf& leaf, const Box& box) {
  if (has_chosen_) return;
  Reads& reads = reads_[{&file, pass_of(looped)}];
  reads.readers.insert(&reader);
  reads.elements_read += elements_read(leaf, *file.as<SourceInfo>(), box);

  const Segments segments = chunk_segments(file.grid, leaf.view, box);
  const Shape counts = segment_counts(segments);
  Shape index = repeated(counts.size(), 0);
  do {
    const Shape chunk = chunk_of_segments(file.grid, segments, index);
    if (reads.chunks.insert(chunk_number(file.grid, chunk)).second)
      reads.elements_in_chunks += static_cast<double>(element_count(box_of(file.grid, chunk).shape));
  } while (advance(index, counts));
}

bool FileSharing::choose() {
  has_chosen_ = true;
  bool is_any_shared = false;
  for (auto& [key, reads] : reads_) {
    const auto [file, pass] = key;
    const double chunk_bytes = largest_chunk(file->grid) * static_cast<double>(size_of(file->dtype));
    if (reads.readers.size() < 2 || reads.elements_read < 1.5 * reads.elements_in_chunks ||
        chunk_bytes > max_shared_chunk_bytes)
      continue;
    is_any_shared = true;
    if (pass != 0) later_passes_.push_back(make_array(file->operation, file->dtype, file->grid));
    reads.shared = pass == 0 ? file : ArrayAccess::node(later_passes_.back()).get();
  }
  return is_any_shared;
}

const Node* FileSharing::chunks_for(const Node& looped, const Node& file) {
  const auto reads = reads_.find({&file, pass_of(looped)});
  return reads == reads_.end() ? nullptr : reads->second.shared;
}

int FileSharing::pass_of(const Node& node) {
  for (std::vector<const Node*> path{&node}; !path.empty();) {
    const Node& next = *path.back();
    const std::size_t depth = path.size();
    if (!positions_.contains(&next)) {
      Position position{.reads_files = next.as<SourceInfo>() != nullptr};
      for (const NodePtr& input : next.inputs) {
        const auto known = positions_.find(input.get());
        if (known == positions_.end()) {
          path.push_back(input.get());
          continue;
        }
        // `map_blocks` makes a chunk from single chunks. Any other operation may need all of its input first.
        const ChunkOperation* const operation = input->chunk_operation();
        const bool ends_pass = known->second.reads_files && operation != nullptr && !operation->runs_user_code();
        position.pass = std::max(position.pass, known->second.pass + (ends_pass ? 1 : 0));
        position.reads_files |= known->second.reads_files;
      }
      if (path.size() != depth) continue;
      positions_.emplace(&next, position);
    }
    path.pop_back();
  }
  return positions_.at(&node).pass;
}

}  // namespace weft::detail::arrays
