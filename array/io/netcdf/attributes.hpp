#pragma once

#include <weft/array/metadata.hpp>

#include "array/io/netcdf/library.hpp"

namespace weft::detail::arrays {

/// A list of one value becomes that value, as in xarray.
[[nodiscard]] array::Attributes attributes_from(const RawAttributes& raw);
/// NetCDF has neither booleans nor JSON, so those become numbers and texts.
[[nodiscard]] RawAttributes raw_attributes(const array::Attributes& attrs);

/// The texts as valid UTF-8, which readers of NetCDF 4 expect.
[[nodiscard]] Texts valid_texts(Texts texts);

}  // namespace weft::detail::arrays
