#pragma once

#include <span>

#include "array/metadata/metadata.hpp"

/// Combines the metadata of several arrays whose elements meet by position.
namespace weft::detail::arrays {

/// One input's metadata, which may be null, and its shape.
struct Described {
  MetadataPtr metadata;
  Shape shape;
};

/// The names and coordinates on which the inputs, which broadcast to `shape`, do not disagree. An axis that is
/// stretched has no say, and neither has the axis of a groupby's result where another input names it.
[[nodiscard]] Metadata merge(std::span<const Described> inputs, const Shape& shape);

/// The metadata of parts that follow each other along `axis`, to give `shape`.
[[nodiscard]] Metadata merge_along(std::span<const Described> parts, std::size_t axis, const Shape& shape);

}  // namespace weft::detail::arrays
