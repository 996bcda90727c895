#pragma once

#include <optional>

#include "array/io/zarr/store.hpp"
#include "array/io/zarr/zarr_array.hpp"

namespace weft::detail::arrays {

struct ZarrReadOptions {
  bool decode_cf = true;
  bool allows_texts = false;
};

/// Reads an array's metadata, or returns nothing if the folder has none. Throws Error for a group, and for an array
/// that weft cannot read exactly.
[[nodiscard]] std::optional<ZarrArray> read_zarr_array(const Store& store, ZarrReadOptions options);

/// Whether a folder is a Zarr array, a Zarr group or neither.
struct ZarrNode {
  int format = 0;  ///< The Zarr version, or 0 if the folder is neither.
  bool is_group = false;
};
[[nodiscard]] ZarrNode zarr_node(const Path& folder);

}  // namespace weft::detail::arrays
