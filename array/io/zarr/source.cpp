#include "array/io/zarr/source.hpp"

#include <algorithm>
#include <cstring>

#include "array/io/zarr/metadata.hpp"

namespace weft::detail::arrays {
namespace {

std::string stamp_of(const Store& store, const std::string& key) {
  try {
    const std::unique_ptr<Readable> file = store.open(key);
    return file ? file->stamp() : "";
  } catch (const Error&) {
    return "";  // The task that reads the file will report the error.
  }
}

}  // namespace

void ZarrSource::read(const Box& box, char* out) {
  files_.with_chunk(box, [&](const std::optional<ChunkFiles::Extent>& extent, const Box& box_in_chunk) {
    if (extent)
      read_chunk(*extent, box_in_chunk, out);
    else
      fill(element_count(box.shape), out);
  });
}

void ZarrSource::read_chunk(const ChunkFiles::Extent& extent, const Box& box, char* out) {
  CodecPipeline& pipeline = array_.pipeline;
  pipeline.check_size(extent.size);
  if (pipeline.empty()) return reader_.read(*extent.file, extent.start, box, out);
  const bool fits_in_place = box.shape == array_.chunk.shape && array_.chunk.is_c_order() &&
                             array_.chunk.width == size_of(array_.decoding.dtype());
  char* elements = fits_in_place ? out : chunk_memory_.reserve(pipeline.decoded_size()).data();
  pipeline.decode(*extent.file, extent.start, extent.size, elements);
  reader_.read(elements, box, out);
}

void ZarrSource::fill(std::size_t count, char* out) const {
  array_.fill_decoding.apply(array_.fill.data(), 1, out);
  const std::size_t width = size_of(array_.decoding.dtype());
  for (std::size_t done = 1; done < count; done *= 2)
    std::memcpy(out + done * width, out, std::min(done, count - done) * width);
}

// The locator is a letter for `decode_cf`, a fingerprint of the store, a space, and the path. By the fingerprint,
// workers and checkpoints can tell when the store has been replaced. Looking at every chunk would take too long, so
// only the first chunk is included, which shows an assignment to the whole array.
std::string locator_for(const Store& store, bool decode_cf, const ZarrArray& array) {
  return fmt::format("{}{:x},{},{} {}", decode_cf ? 'y' : 'n', array.hash, stamp_of(store, array.document),
                     stamp_of(store, array.keys.of(repeated(array.shape.size(), 0))), store.path().native());
}

std::pair<Store, ZarrArray> open_again(const std::string& locator) {
  const Path path = locator.substr(locator.find(' ') + 1);
  const bool decode_cf = locator.starts_with('y');
  return with_path_in_errors("read", path, [&] {
    Store store = Store::at(path);
    std::optional<ZarrArray> array = read_zarr_array(store, {.decode_cf = decode_cf, .allows_texts = true});
    if (!array) fail("{}", not_visible_on_worker_message);
    if (locator_for(store, decode_cf, *array) != locator)
      fail("it has changed since from_zarr opened it. Open it again.");
    return std::pair{std::move(store), std::move(*array)};
  });
}

}  // namespace weft::detail::arrays
