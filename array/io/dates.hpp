#pragma once

#include <string_view>

#include <weft/array/metadata.hpp>

namespace weft::detail::arrays {

/// NumPy's dates and durations are int64. For a type such as "<M8[ns]" or "<m8[5s]", this gives the attributes that say
/// what they count, as the CF conventions and xarray spell them. For any other type it gives none.
[[nodiscard]] array::Attributes attributes_of_type(std::string_view name);

}  // namespace weft::detail::arrays
