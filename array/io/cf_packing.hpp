#pragma once

#include <weft/array/metadata.hpp>

#include "array/io/elements.hpp"

namespace weft::detail::arrays {

/// Adds to `decoding` the masks and the unpacking that xarray applies for these attributes, under the CF conventions.
/// `fill` stands in for the attribute `_FillValue`. Throws Error for an attribute that should be a number and is not.
void read_cf_packing(const array::Attributes& attrs, std::optional<double> fill, ElementDecoding& decoding);

/// Whether the attributes of undecoded numbers would give wrong values in a written copy. Numbers that weft has widened
/// no longer have the bits that `_Unsigned`, and with it the other attributes, describe.
[[nodiscard]] bool is_misread(const array::Attributes& attrs, const ElementDecoding& decoding);

}  // namespace weft::detail::arrays
