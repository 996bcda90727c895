// Implements from_zarr.

#include <algorithm>

#include "array/api/format_support.hpp"
#include "array/base/array_access.hpp"
#include "array/io/zarr/coordinates.hpp"
#include "array/io/zarr/metadata.hpp"
#include "array/io/zarr/source.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

// Each task reads the metadata again. Otherwise a store that this worker cannot see would look like a store whose
// chunks are all missing.
std::unique_ptr<Source> open_zarr(const SourceInfo& info) {
  auto [store, array] = open_again(info.locator);
  return std::make_unique<ZarrSource>(std::move(store), std::move(array));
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

Store existing_store(const std::string& path, const std::string& variable) {
  Store store = Store::at(full_path(path));
  if (!store.exists()) fail("there is no folder {}.", in_quotes(store.path().native()));
  if (!store.is_zipped() && !std::filesystem::is_directory(store.path()))
    fail("it is a file, and a Zarr store is a folder or a zip archive.");
  if (variable.empty()) return store;
  if (variable.starts_with('/') || !store.child(variable).exists()) {
    std::vector<std::string> names = store.members(20);
    std::ranges::transform(names, names.begin(), in_quotes);
    fail("it has no variable {}. {}.", in_quotes(variable),
         names.empty() ? "It has none" : "Name one such as " + joined(names));
  }
  return store.child(variable);
}

array::Array array_from_zarr(const std::string& path, const array::FromZarrOptions& options) {
  return with_path_in_errors("read", path, [&] {
    const Store store = existing_store(path, options.variable);
    const std::optional<ZarrArray> array = read_zarr_array(store, {options.decode_cf});
    if (!array) fail("it has no zarr.json and no .zarray, so it is not a Zarr array, or its writing did not finish.");
    const array::Array result =
        array_from_source({"zarr", locator_for(store, options.decode_cf, *array), array->decoding.dtype(), array->shape,
                           array->chunk.shape, !array->pipeline.empty()},
                          options.chunks.value_or(default_chunks(*array)));
    return ArrayAccess::with_metadata(result, share(metadata_of(store, *array, options.decode_cf)));
  });
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

Array from_zarr(const std::string& path, const FromZarrOptions& options) {
  return detail::arrays::array_from_zarr(path, options);
}

}  // namespace weft::array
