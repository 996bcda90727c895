#pragma once

#include <span>

#include "array/base/array_access.hpp"
#include "array/base/program.hpp"

/// How an operation passes names, coordinates and attributes on. Each function returns `result` with the metadata that
/// follows from the inputs, in place of any that it had. None throws for metadata that disagree: what is not known to
/// be true is dropped. Axes and indices are valid, and may be negative.
namespace weft::detail::arrays {

/// Which attributes stay true.
enum class Keep : std::uint8_t {
  all,    ///< The elements are those of the input.
  units,  ///< The result is the same quantity, as a mean, a minimum or a maximum is.
  none,
};

/// Each element stays at its position: rechunk, persist, roll, cumsum, rolling, map_overlap.
[[nodiscard]] array::Array inherit(array::Array result, const array::Array& x, Keep keep);
[[nodiscard]] array::Array inherit_cast(array::Array result, const array::Array& x);
/// The operands broadcast to the result.
[[nodiscard]] array::Array inherit_elementwise(array::Array result, std::span<const array::Array> operands);
/// A slice or a transpose. `view` maps the result's axes to those of `x`.
[[nodiscard]] array::Array inherit_view(array::Array result, const array::Array& x, const View& view);
[[nodiscard]] array::Array inherit_taken(array::Array result, const array::Array& x,
                                         const std::vector<std::int64_t>& indices, std::int64_t axis);
/// The axes are gone, or have the length 1 if the result has as many axes as `x`.
[[nodiscard]] array::Array inherit_reduced(array::Array result, const array::Array& x, const Shape& axes, Keep keep);
/// The axis has one position for each of `groups`, the distinct labels in rising order.
[[nodiscard]] array::Array inherit_grouped(array::Array result, const array::Array& x, std::int64_t axis,
                                           const std::vector<std::int64_t>& groups, Keep keep);
/// The axes whose lengths have changed keep their names, and lose their coordinates.
[[nodiscard]] array::Array inherit_padded(array::Array result, const array::Array& x);
/// The axes whose chunks have changed lose their names and coordinates.
[[nodiscard]] array::Array inherit_mapped(array::Array result, const array::Array& x);
[[nodiscard]] array::Array inherit_reshaped(array::Array result, const array::Array& x);
[[nodiscard]] array::Array inherit_concatenated(array::Array result, std::span<const array::Array> parts,
                                                std::int64_t axis);
/// `axis` is the new axis of the result.
[[nodiscard]] array::Array inherit_stacked(array::Array result, std::span<const array::Array> parts, std::int64_t axis);
[[nodiscard]] array::Array inherit_matmul(array::Array result, const array::Array& a, const array::Array& b);

}  // namespace weft::detail::arrays
