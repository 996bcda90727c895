// Implements from_zarr.

#include <algorithm>
#include <cstring>

#include "array/api/format_support.hpp"
#include "array/io/zarr/metadata.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

std::string stamp_of(const Path& path) {
  try {
    const std::optional<File> file = File::open_for_reading(path);
    return file ? file->stamp() : "";
  } catch (const Error&) {
    return "";  // The task that reads the file will report the error.
  }
}

// The locator is a letter for `decode_cf`, a fingerprint of the store, a space, and the path. By the fingerprint,
// workers and checkpoints can tell when the store has been replaced. Looking at every chunk would take too long, so
// only the first chunk is included, which shows an assignment to the whole array.
std::string locator_for(const Path& folder, bool decode_cf, const ZarrArray& array) {
  const Path first = folder / array.keys.of(repeated(array.shape.size(), 0));
  return fmt::format("{}{:x},{},{} {}", decode_cf ? 'y' : 'n', array.hash, stamp_of(folder / array.document),
                     stamp_of(first), folder.native());
}

/// Reads boxes of one Zarr array. It keeps the file that it read last open, with its shard index.
class ZarrSource : public Source {
 public:
  ZarrSource(Path folder, ZarrArray array)
      : folder_{std::move(folder)}, array_{std::move(array)}, reader_{array_.chunk, array_.decoding} {}

  void read(const Box& box, char* out) override {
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
    with_path_in_errors("read", folder_ / key, [&] {
      if (key != key_) open(key);
      if (const std::optional<Extent> extent = extent_of(chunk_in_shard))
        read_chunk(*extent, box_in_chunk, out);
      else
        fill(element_count(box.shape), out);
    });
  }

 private:
  /// The bytes of one chunk within a file.
  struct Extent {
    std::uint64_t start, size;
  };

  void open(const std::string& key) {
    key_.clear();
    file_ = File::open_for_reading(folder_ / key);
    // A chunk that was never written reads as the fill value, but a chunk or a store that has been moved is an error.
    if (!file_ && fs::is_symlink(folder_ / key)) fail("it is a link to nothing. Restore the file that it names.");
    if (!file_ && !fs::exists(folder_)) fail("{}", not_visible_on_worker_message);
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

  [[nodiscard]] std::optional<Extent> extent_of(std::int64_t chunk_in_shard) const {
    if (!file_) return std::nullopt;
    if (!array_.shard_index) return Extent{0, file_->size()};
    std::array<std::int64_t, 2> entry{};
    load(array_.shard_index->type, index_ + chunk_in_shard * sizeof entry, entry.size(), entry.data());
    if (entry[0] == -1 && entry[1] == -1) return std::nullopt;
    const Extent extent{static_cast<std::uint64_t>(entry[0]), static_cast<std::uint64_t>(entry[1])};
    if (extent.start > file_->size() || extent.size > file_->size() - extent.start) {
      fail("it is damaged: it has {} bytes, and its index has {} at {} for chunk {}. Copy or write it again.",
           file_->size(), extent.size, extent.start, chunk_in_shard);
    }
    return extent;
  }

  void read_chunk(Extent extent, const Box& box, char* out) {
    CodecPipeline& pipeline = array_.pipeline;
    pipeline.check_size(extent.size);
    if (pipeline.empty()) return reader_.read(*file_, extent.start, box, out);
    const bool fits_in_place = box.shape == array_.chunk.shape && array_.chunk.is_c_order() &&
                               array_.chunk.width == size_of(array_.decoding.dtype());
    char* elements = fits_in_place ? out : chunk_memory_.reserve(pipeline.decoded_size()).data();
    pipeline.decode(*file_, extent.start, extent.size, elements);
    reader_.read(elements, box, out);
  }

  void fill(std::size_t count, char* out) const {
    array_.fill_decoding.apply(array_.fill.data(), 1, out);
    const std::size_t width = size_of(array_.decoding.dtype());
    for (std::size_t done = 1; done < count; done *= 2)
      std::memcpy(out + done * width, out, std::min(done, count - done) * width);
  }

  Path folder_;
  ZarrArray array_;
  BoxReader reader_;
  std::string key_;  // The key of the file that `file_` and `index_` belong to.
  std::optional<File> file_;
  char* index_ = nullptr;
  ScratchBuffer index_memory_, chunk_memory_;
};

// Each task reads the metadata again. Otherwise a store that this worker cannot see would look like a store whose
// chunks are all missing.
std::unique_ptr<Source> open_zarr(const SourceInfo& info) {
  const Path folder = info.locator.substr(info.locator.find(' ') + 1);
  const bool decode_cf = info.locator.starts_with('y');
  return with_path_in_errors("read", folder, [&] {
    std::optional<ZarrArray> array = read_zarr_array(folder, decode_cf);
    if (!array) fail("{}", not_visible_on_worker_message);
    if (locator_for(folder, decode_cf, *array) != info.locator)
      fail("it has changed since from_zarr opened it. Open it again.");
    return std::make_unique<ZarrSource>(folder, std::move(*array));
  });
}
[[maybe_unused]] const bool is_registered = register_format("zarr", open_zarr);

// Returns one chunk for each file, unless such chunks would be too large to hold or too many to track. In that case the
// result is empty, and weft chooses the chunks.
Shape default_chunks(const ZarrArray& array) {
  constexpr double max_shard_bytes = 128 << 20, max_files = 1 << 18;
  auto bytes = static_cast<double>(size_of(array.decoding.dtype()));
  double files = 1;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const std::int64_t length = array.shape[axis], file_length = array.file_shape[axis];
    const std::int64_t files_on_axis = length / file_length + (length % file_length != 0 ? 1 : 0);
    bytes *= static_cast<double>(std::min(length, file_length));
    files *= static_cast<double>(files_on_axis);
  }
  return files > max_files || (array.shard_index && bytes > max_shard_bytes) ? Shape{} : array.file_shape;
}

array::Array array_from_zarr(const std::string& path, const array::FromZarrOptions& options) {
  return with_path_in_errors("read", path, [&] {
    const Path folder = full_path(path);
    if (!fs::exists(folder)) fail("there is no folder {}.", in_quotes(folder.native()));
    if (!fs::is_directory(folder))
      fail("it is a file, and a Zarr store is a folder. If it is a zip archive, unzip it.");
    const std::optional<ZarrArray> array = read_zarr_array(folder, options.decode_cf);
    if (!array) fail("it has no zarr.json and no .zarray, so it is not a Zarr array, or its writing did not finish.");
    return array_from_source({"zarr", locator_for(folder, options.decode_cf, *array), array->decoding.dtype(),
                              array->shape, array->chunk.shape, !array->pipeline.empty()},
                             options.chunks.value_or(default_chunks(*array)));
  });
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

Array from_zarr(const std::string& path, const FromZarrOptions& options) {
  return detail::arrays::array_from_zarr(path, options);
}

}  // namespace weft::array
