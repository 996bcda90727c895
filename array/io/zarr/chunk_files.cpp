#include "array/io/zarr/chunk_files.hpp"

namespace weft::detail::arrays {

void ChunkFiles::with_chunk(const Box& box, const std::function<void(const std::optional<Extent>&, const Box&)>& read) {
  Shape file_index = box.start;
  Box box_in_chunk = box;
  std::int64_t chunk_in_shard = 0;  // The chunk's number within its shard.
  for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
    const std::int64_t file_length = array_.file_shape[axis], length = array_.chunk.shape[axis];
    file_index[axis] /= file_length;
    chunk_in_shard = chunk_in_shard * (file_length / length) + box.start[axis] % file_length / length;
    box_in_chunk.start[axis] %= length;
  }
  const std::string key = array_.keys.of(file_index);
  with_path_in_errors("read", store_.path() / key, [&] {
    if (key != key_) open(key);
    read(extent_of(chunk_in_shard), box_in_chunk);
  });
}

void ChunkFiles::open(const std::string& key) {
  key_.clear();
  file_ = store_.open(key);
  // A chunk that was never written reads as the fill value, but a chunk or a store that has been moved is an error.
  if (!file_ && !store_.is_zipped() && std::filesystem::is_symlink(store_.path() / key))
    fail("it is a link to nothing. Restore the file that it names.");
  if (!file_ && !store_.exists()) fail("{}", not_visible_on_worker_message);
  if (file_ && array_.shard_index) {
    CodecPipeline& pipeline = array_.shard_index->pipeline;
    const std::uint64_t size = pipeline.max_encoded();
    if (file_->size() < size)
      fail("it is cut short: it has {} bytes, and its index takes {}. Copy or write it again.", file_->size(), size);
    index_ = index_memory_.reserve(pipeline.decoded_size()).data();
    pipeline.decode(*file_, array_.shard_index->is_at_start ? 0 : file_->size() - size, size, index_);
  }
  key_ = key;
}

std::optional<ChunkFiles::Extent> ChunkFiles::extent_of(std::int64_t chunk_in_shard) const {
  if (!file_) return std::nullopt;
  if (!array_.shard_index) return Extent{file_.get(), 0, file_->size()};
  std::array<std::int64_t, 2> entry{};
  load(array_.shard_index->type, index_ + chunk_in_shard * sizeof entry, entry.size(), entry.data());
  if (entry[0] == -1 && entry[1] == -1) return std::nullopt;
  const Extent extent{file_.get(), static_cast<std::uint64_t>(entry[0]), static_cast<std::uint64_t>(entry[1])};
  if (extent.start > file_->size() || extent.size > file_->size() - extent.start) {
    fail("it is damaged: it has {} bytes, and its index has {} at {} for chunk {}. Copy or write it again.",
         file_->size(), extent.size, extent.start, chunk_in_shard);
  }
  return extent;
}

}  // namespace weft::detail::arrays
