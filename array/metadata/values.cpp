#include "array/metadata/values.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <limits>

#include <weft/error.hpp>

#include "array/base/block_bytes.hpp"
#include "common/base/units.hpp"
#include "common/os/allocation.hpp"

namespace weft::detail::arrays {
namespace {

using Texts = std::vector<std::string>;

template <class T>
void append_bytes(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class T>
void append_canonical(std::string& bytes, T number) {
  const auto real = static_cast<double>(number);
  const bool is_whole = !std::is_floating_point_v<T> || (std::abs(real) < 0x1p63 && real == std::trunc(real));
  bytes += is_whole ? 'i' : 'f';
  if (is_whole)
    append_bytes(bytes, static_cast<std::int64_t>(number));
  else
    append_bytes(bytes, std::isnan(real) ? std::numeric_limits<double>::quiet_NaN() : real);
}

}  // namespace

std::vector<double> doubles_of(const Block& block) { return widened(block, DType::float64).values<double>(); }

Block widened(const Block& block, DType dtype) {
  if (block.dtype() == dtype) return block;
  Block result{dtype, block.shape()};
  const auto fill = [&]<class T>(T* next) {
    for_each_number(block, [&](auto number) { *next++ = static_cast<T>(number); });
  };
  if (dtype == DType::int64)
    fill(result.data<std::int64_t>());
  else
    fill(result.data<double>());
  return result;
}

std::string canonical_bytes(const CoordinateValues& values) {
  std::string bytes;
  if (const auto* block = std::get_if<Block>(&values)) {
    for_each_number(*block, [&](auto number) { append_canonical(bytes, number); });
    return bytes;
  }
  for (const std::string& text : std::get<Texts>(values)) {
    append_bytes(bytes += 't', text.size());
    bytes += text;
  }
  return bytes;
}

CoordinateValues allocate_values(std::optional<DType> dtype, const Shape& shape) {
  const std::int64_t count = element_count(shape);
  const double bytes = static_cast<double>(count) * static_cast<double>(dtype ? size_of(*dtype) : sizeof(std::string));
  if (bytes >= 0x1p28 && bytes > static_cast<double>(detect_allocation().memory_bytes)) {
    throw Error{fmt::format("a coordinate of shape {} does not fit in the {} of this process. Slice the array first.",
                            format_shape(shape), format_bytes(detect_allocation().memory_bytes))};
  }
  if (dtype) return Block{*dtype, shape};
  return Texts(count);
}

void place_values(const CoordinateValues& part, const Box& box, CoordinateValues& whole, const Shape& shape) {
  if (const auto* block = std::get_if<Block>(&part))
    return copy_part(*block, repeated(shape.size(), 0), std::get<Block>(whole), box.start, box.shape);
  const Shape strides = strides_of(shape);
  Shape index = repeated(shape.size(), 0);
  for (const std::string& text : std::get<Texts>(part)) {
    std::get<Texts>(whole)[dot(box.start, strides) + dot(index, strides)] = text;
    advance(index, box.shape);
  }
}

CoordinateValues gather_values(const CoordinateValues& from, std::int64_t first, const std::vector<Shape>& offsets) {
  Shape shape;
  for (const Shape& list : offsets) shape.push_back(static_cast<std::int64_t>(list.size()));
  const auto for_each_offset = [&](auto copy) {
    Shape index = repeated(shape.size(), 0);
    for (std::int64_t i = 0, count = element_count(shape); i < count; ++i, advance(index, shape)) {
      std::int64_t offset = first;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) offset += offsets[axis][index[axis]];
      copy(offset, i);
    }
  };
  const auto* block = std::get_if<Block>(&from);
  CoordinateValues result = allocate_values(block != nullptr ? std::optional{block->dtype()} : std::nullopt, shape);
  if (block == nullptr) {
    for_each_offset([&](std::int64_t at, std::int64_t i) { std::get<Texts>(result)[i] = std::get<Texts>(from)[at]; });
    return result;
  }
  const std::size_t width = size_of(block->dtype());
  const char* in = bytes_of(*block);
  char* out = writable_bytes_of(std::get<Block>(result));
  for_each_offset([&](std::int64_t at, std::int64_t i) { std::memcpy(out + i * width, in + at * width, width); });
  return result;
}

}  // namespace weft::detail::arrays
