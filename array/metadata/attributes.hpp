#pragma once

#include <weft/array/metadata.hpp>

/// Which attributes stay true when the values that they describe change.
namespace weft::detail::arrays {

using array::Attribute;
using array::Attributes;

/// The attribute's text, or an empty one if it is absent or not a text.
[[nodiscard]] std::string text_of(const Attributes& attrs, const std::string& name);

/// Whether the values are stored numbers, which are still to be unpacked or masked.
[[nodiscard]] bool has_packing(const Attributes& attrs);
/// Removes the attributes that say how values were packed or masked, for values that have been decoded.
[[nodiscard]] Attributes without_packing(Attributes attrs);
/// Whether an attribute gives the lowest or highest value, which a part of the values need not have.
[[nodiscard]] bool has_extremes(const Attributes& attrs);
[[nodiscard]] Attributes without_extremes(Attributes attrs);
/// Also removes the limits of valid values.
[[nodiscard]] Attributes without_limits(Attributes attrs);
/// What holds for a mean, a minimum or a maximum of the values.
[[nodiscard]] Attributes units_only(const Attributes& attrs);
[[nodiscard]] Attributes after_cast(Attributes attrs, array::DType from, array::DType to);
/// What holds for the values of both together.
[[nodiscard]] Attributes in_common(Attributes a, const Attributes& b);

}  // namespace weft::detail::arrays
