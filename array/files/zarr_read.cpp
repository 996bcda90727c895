// from_zarr.

#include <algorithm>
#include <cstring>

#include "array/files/zarr_metadata.hpp"
#include "array/storage.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

std::string stamp_of(const Path& path) {
  try {
    const std::optional<File> file = File::to_read(path);
    return file ? file->stamp() : "";
  } catch (const Error&) {
    return "";  // The task that needs it will say why.
  }
}

// A letter for `decode_cf`; what tells this store from another at its path, for workers and for a checkpoint; a space;
// and the path. Looking at every chunk would take too long, but the first shows an assignment to the whole array.
std::string recipe_for(const Path& folder, bool decode_cf, const ZarrArray& array) {
  const Path first = folder / array.keys.of(repeated(array.shape.size(), 0));
  return fmt::format("{}{:x},{},{} {}", decode_cf ? 'y' : 'n', array.hash, stamp_of(folder / array.document),
                     stamp_of(first), folder.native());
}

class ZarrSource : public Source {
 public:
  ZarrSource(Path folder, ZarrArray array)
      : folder_{std::move(folder)}, array_{std::move(array)}, reader_{array_.chunk, array_.decoding} {}

  void read(const Box& box, char* out) override {
    Shape file_index = box.start;
    Box inside = box;
    std::int64_t place = 0;  // Of the chunk in its shard.
    for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
      const std::int64_t file_length = array_.file_shape[axis], length = array_.chunk.shape[axis];
      file_index[axis] /= file_length;
      place = place * (file_length / length) + box.start[axis] % file_length / length;
      inside.start[axis] %= length;
    }
    const std::string key = array_.keys.of(file_index);
    trying_to("read", folder_ / key, [&] {
      if (key != key_) open(key);
      if (const std::optional<Extent> extent = extent_of(place))
        read_chunk(*extent, inside, out);
      else
        fill(count_of(box.shape), out);
    });
  }

 private:
  struct Extent {
    std::uint64_t start, size;
  };

  void open(const std::string& key) {
    key_.clear();
    file_ = File::to_read(folder_ / key);
    // A chunk that was never written is the fill value. One that has moved away is not.
    if (!file_ && fs::is_symlink(folder_ / key)) fail("it is a link to nothing. Restore the file that it names.");
    if (!file_ && !fs::exists(folder_)) fail("{}", not_seen_here);
    if (file_ && array_.shard_index) {
      Pipeline& pipeline = array_.shard_index->pipeline;
      const std::uint64_t size = pipeline.max_encoded();
      if (file_->size() < size)
        fail("it is cut short: it has {} bytes, and its index takes {}. Copy or write it again.", file_->size(), size);
      index_ = index_memory_.take(pipeline.decoded_size()).data();
      pipeline.decode(*file_, array_.shard_index->is_at_start ? 0 : file_->size() - size, size, index_);
    }
    key_ = key;
  }

  [[nodiscard]] std::optional<Extent> extent_of(std::int64_t place) const {
    if (!file_) return std::nullopt;
    if (!array_.shard_index) return Extent{0, file_->size()};
    std::array<std::int64_t, 2> entry{};
    load(array_.shard_index->type, index_ + place * sizeof entry, entry.size(), entry.data());
    if (entry[0] == -1 && entry[1] == -1) return std::nullopt;
    const Extent extent{static_cast<std::uint64_t>(entry[0]), static_cast<std::uint64_t>(entry[1])};
    if (extent.start > file_->size() || extent.size > file_->size() - extent.start) {
      fail("it is damaged: it has {} bytes, and its index has {} at {} for chunk {}. Copy or write it again.",
           file_->size(), extent.size, extent.start, place);
    }
    return extent;
  }

  void read_chunk(Extent extent, const Box& box, char* out) {
    Pipeline& pipeline = array_.pipeline;
    pipeline.check_size(extent.size);
    if (pipeline.empty()) return reader_.read(*file_, extent.start, box, out);
    const bool fits_in_place = box.shape == array_.chunk.shape && array_.chunk.is_c_order() &&
                               array_.chunk.width == size_of(array_.decoding.dtype());
    char* elements = fits_in_place ? out : chunk_memory_.take(pipeline.decoded_size()).data();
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
  std::string key_;  // Of `file_` and `index_`.
  std::optional<File> file_;
  char* index_ = nullptr;
  Scratch index_memory_, chunk_memory_;
};

// Reading the metadata again tells a store that this worker cannot see from one whose chunks are all missing.
std::unique_ptr<Source> open_zarr(const SourceInfo& info) {
  const Path folder = info.recipe.substr(info.recipe.find(' ') + 1);
  const bool decode_cf = info.recipe.starts_with('y');
  return trying_to("read", folder, [&] {
    std::optional<ZarrArray> array = read_zarr_array(folder, decode_cf);
    if (!array) fail("{}", not_seen_here);
    if (recipe_for(folder, decode_cf, *array) != info.recipe)
      fail("it has changed since from_zarr opened it. Open it again.");
    return std::make_unique<ZarrSource>(folder, std::move(*array));
  });
}
[[maybe_unused]] const bool is_registered = register_format("zarr", open_zarr);

// A file each, unless that makes chunks too large to hold or too many to track.
Shape default_chunks(const ZarrArray& array) {
  constexpr double max_shard_bytes = 128 << 20, max_files = 1 << 18;
  auto bytes = static_cast<double>(size_of(array.decoding.dtype()));
  double files = 1;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const std::int64_t length = array.shape[axis], file_length = array.file_shape[axis];
    const std::int64_t along = length / file_length + (length % file_length != 0 ? 1 : 0);
    bytes *= static_cast<double>(std::min(length, file_length));
    files *= static_cast<double>(along);
  }
  return files > max_files || (array.shard_index && bytes > max_shard_bytes) ? Shape{} : array.file_shape;
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

using namespace detail::arrays;

Array from_zarr(const std::string& path, const FromZarrOptions& options) {
  return trying_to("read", path, [&] {
    const Path folder = full_path(path);
    if (!fs::exists(folder)) fail("there is no folder {}.", in_quotes(folder.native()));
    if (!fs::is_directory(folder))
      fail("it is a file, and a Zarr store is a folder. If it is a zip archive, unzip it.");
    const std::optional<ZarrArray> array = read_zarr_array(folder, options.decode_cf);
    if (!array) fail("it has no zarr.json and no .zarray, so it is not a Zarr array, or its writing did not finish.");
    return from_source({"zarr", recipe_for(folder, options.decode_cf, *array), array->decoding.dtype(), array->shape,
                        array->chunk.shape, !array->pipeline.empty()},
                       options.chunks.value_or(default_chunks(*array)));
  });
}

}  // namespace weft::array
