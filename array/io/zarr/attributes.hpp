#pragma once

#include "array/io/zarr/json.hpp"
#include "array/io/zarr/zarr_array.hpp"

/// How xarray keeps the attributes and the dimension names of a variable in Zarr.
namespace weft::detail::arrays {

/// Adds the attributes to the array's `attrs`, and sets its `dims` from the list `names`, which may be null.
void read_attributes(const Json& attributes, const Json& names, ZarrArray& array);

/// Has the array's elements masked and unpacked as xarray does, and removes the attributes that asked for that.
void apply_cf_attributes(ZarrArray& array);

/// The attributes as JSON, for elements of `dtype` or else for texts. In Zarr 2, `_FillValue` goes into `fill` instead.
/// It is left out if it is not a value of the type, since it then marks nothing.
[[nodiscard]] Json stored_attributes(const array::Attributes& attrs, std::optional<DType> dtype, int format,
                                     Json& fill);

}  // namespace weft::detail::arrays
