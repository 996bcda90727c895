#pragma once

#include "array/io/zarr/store.hpp"
#include "array/metadata/cf_variables.hpp"

namespace weft::detail::arrays {

struct ZarrArray;

/// Opens the array `name` of a group as a coordinate. Returns nothing if there is none, or if its axes have no names.
[[nodiscard]] std::optional<Coordinate> open_coordinate(const Store& group, const std::string& name, bool decode_cf);

/// The array's names and attributes, with the coordinates that it has in the group around it.
[[nodiscard]] Metadata metadata_of(const Store& store, const ZarrArray& array, bool decode_cf);

}  // namespace weft::detail::arrays
