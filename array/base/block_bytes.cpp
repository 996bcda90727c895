#include "array/base/block_bytes.hpp"

#include <algorithm>
#include <cstring>

#include "array/base/array_access.hpp"

namespace weft::detail::arrays {
namespace {

template <std::size_t Width>
void copy_row(std::int64_t count, const char* from, std::int64_t from_stride, char* to, std::int64_t to_stride) {
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride * Width, from + i * from_stride * Width, Width);
}

}  // namespace

const char* bytes_of(const Block& block) { return ArrayAccess::bytes(block).data(); }

char* writable_bytes_of(Block& block) { return static_cast<char*>(ArrayAccess::writable(block)); }

void copy_elements(const Shape& shape, std::size_t width, const char* from, const Shape& from_strides, char* to,
                   const Shape& to_strides) {
  // Trailing axes are merged into one row for as long as both source and target have a constant stride through them.
  Shape rows = shape;
  std::int64_t length = 1, from_step = 1, to_step = 1;
  for (; !rows.empty(); rows.pop_back()) {
    const std::size_t axis = rows.size() - 1;
    if (rows[axis] == 1) continue;
    if (length == 1) {
      from_step = from_strides[axis];
      to_step = to_strides[axis];
    } else if (from_strides[axis] != length * from_step || to_strides[axis] != length * to_step) {
      break;
    }
    length *= rows[axis];
  }
  const auto copy = width == 1 ? copy_row<1> : width == 2 ? copy_row<2> : width == 4 ? copy_row<4> : copy_row<8>;
  const bool is_dense = from_step == 1 && to_step == 1;
  // A transpose is copied in narrow strips, so that the cache lines loaded for one row serve the next rows too.
  const std::int64_t strip = is_dense ? length : 64;
  Shape index = repeated(rows.size(), 0);
  for (std::int64_t done = 0; done < length; done += strip) {
    do {
      const char* source = from + (dot(index, from_strides) + done * from_step) * width;
      char* target = to + (dot(index, to_strides) + done * to_step) * width;
      if (is_dense)
        std::memcpy(target, source, length * width);
      else
        copy(std::min(strip, length - done), source, from_step, target, to_step);
    } while (advance(index, rows));
  }
}

void copy_part(const Block& from, const Shape& from_start, Block& to, const Shape& to_start, const Shape& shape) {
  if (element_count(shape) == 0) return;
  const std::size_t width = size_of(from.dtype());
  const Shape from_strides = strides_of(from.shape());
  const Shape to_strides = strides_of(to.shape());
  copy_elements(shape, width, bytes_of(from) + dot(from_start, from_strides) * width, from_strides,
                writable_bytes_of(to) + dot(to_start, to_strides) * width, to_strides);
}

}  // namespace weft::detail::arrays
