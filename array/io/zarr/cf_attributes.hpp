#pragma once

#include <optional>

#include "array/io/elements.hpp"
#include "array/io/zarr/json.hpp"

namespace weft::detail::arrays {

/// Adds to `decoding` what xarray does for these attributes under the CF conventions. `fill` is the array's fill value,
/// if that marks missing elements.
void read_cf_attributes(const Json& attributes, std::optional<double> fill, ElementDecoding& decoding);

}  // namespace weft::detail::arrays
