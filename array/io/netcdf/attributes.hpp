#pragma once

#include <weft/array/metadata.hpp>

#include "array/io/netcdf/library.hpp"

namespace weft::detail::arrays {

/// A list of one value becomes that value, as in xarray.
[[nodiscard]] array::Attributes attributes_from(const RawAttributes& raw);
/// NetCDF has neither booleans nor JSON, so those become numbers and texts.
[[nodiscard]] RawAttributes raw_attributes(const array::Attributes& attrs);

}  // namespace weft::detail::arrays
