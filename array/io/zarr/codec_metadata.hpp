#pragma once

#include "array/io/zarr/json.hpp"
#include "array/io/zarr/zarr_array.hpp"

namespace weft::detail::arrays {

/// These read the codecs in the metadata of Zarr 2 and Zarr 3. They set the array's `chunk`, `pipeline`, `shard_index`
/// and byte order, and need its `file_shape` and element type to be set already.
void read_codecs_2(const Json& metadata, ZarrArray& array);
void read_codecs_3(const Json& metadata, ZarrArray& array);

}  // namespace weft::detail::arrays
