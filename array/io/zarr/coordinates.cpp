#include "array/io/zarr/coordinates.hpp"

#include "array/base/block_bytes.hpp"
#include "array/io/cf_packing.hpp"
#include "array/io/zarr/metadata.hpp"
#include "array/io/zarr/source.hpp"
#include "array/io/zarr/texts.hpp"

namespace weft::detail::arrays {
namespace {

/// A coordinate in more chunks is not read when its array is opened. Appending to a store can leave one for each value.
constexpr double max_eager_chunks = 64;

/// Reads a box piece by piece, with `read` for its part of each chunk.
template <class Read>
CoordinateValues read_chunks(const Box& box, const Shape& chunk, std::optional<DType> dtype, Read read) {
  CoordinateValues values = allocate_values(dtype, box.shape);
  Shape counts;
  for (std::size_t axis = 0; axis < chunk.size(); ++axis)
    counts.push_back((box.start[axis] + box.shape[axis] - 1) / chunk[axis] - box.start[axis] / chunk[axis] + 1);
  Shape index = repeated(counts.size(), 0);
  do {
    Box part = box, place = box;
    for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
      const std::int64_t corner = (box.start[axis] / chunk[axis] + index[axis]) * chunk[axis];
      part.start[axis] = std::max(corner, box.start[axis]);
      place.start[axis] = part.start[axis] - box.start[axis];
      place.shape[axis] = part.shape[axis] =
          std::min(corner + chunk[axis] - part.start[axis], box.shape[axis] - place.start[axis]);
    }
    place_values(read(part), place, values, box.shape);
  } while (advance(index, counts));
  return values;
}

CoordinateValues read_values(const std::string& locator, const Box& box) {
  std::pair<Store, ZarrArray> opened = open_again(locator);
  ZarrArray& array = opened.second;
  const Shape chunk = array.chunk.shape;
  if (array.is_text()) {
    ChunkFiles files{opened.first, array};
    return read_chunks(box, chunk, std::nullopt, [&](const Box& part) { return read_texts(files, array, part); });
  }
  const DType dtype = array.decoding.dtype();
  ZarrSource source{opened.first, std::move(array)};
  return read_chunks(box, chunk, dtype, [&](const Box& part) {
    Block block{dtype, part.shape};
    source.read(part, writable_bytes_of(block));
    return block;
  });
}

}  // namespace

std::optional<Coordinate> open_coordinate(const Store& group, const std::string& name, bool decode_cf) {
  if (name.starts_with('.') || name.find_first_of({"/\0", 2}) != std::string::npos) return std::nullopt;
  const Store store = group.child(name);
  if (!store.has("zarr.json") && !store.has(".zarray")) return std::nullopt;
  std::optional<ZarrArray> array = read_zarr_array(store, {.decode_cf = decode_cf, .allows_texts = true});
  if (!array || array->dims.size() != array->shape.size()) return std::nullopt;

  const std::string locator = locator_for(store, decode_cf, *array);
  StoredValues values{array->shape, array->is_text() ? std::nullopt : std::optional{array->decoding.dtype()}, locator,
                      [locator](const Box& box) { return read_values(locator, box); }};
  double chunks = 1;
  for (std::size_t axis = 0; axis < array->shape.size(); ++axis)
    chunks *= static_cast<double>(array->shape[axis]) / static_cast<double>(array->chunk.shape[axis]);
  values.is_slow = chunks > max_eager_chunks;
  return stored_coordinate(name, std::move(array->dims), std::move(array->attrs), std::move(values));
}

Metadata metadata_of(const Store& store, const ZarrArray& array, bool decode_cf) {
  const Store group = store.parent();
  const bool is_in_group = group.has("zarr.json") || group.has(".zgroup");
  return read_cf_variables(
      store.path().filename(), array.shape, array.dims,
      is_misread(array.attrs, array.decoding) ? Attributes{} : array.attrs,
      [&](const std::string& name) { return is_in_group ? open_coordinate(group, name, decode_cf) : std::nullopt; });
}

}  // namespace weft::detail::arrays
