#include "array/files/layout.hpp"

#include <algorithm>
#include <numeric>

#include "array/block_bytes.hpp"

namespace weft::detail::arrays {
namespace {

// Reading over a gap of up to this many bytes is cheaper than another system call.
constexpr std::int64_t max_gap = 8 << 10;
constexpr std::int64_t max_span = 4 << 20;

// True if the box lies in the same way under both strides.
bool lies_alike(const Shape& shape, const Shape& a, const Shape& b) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return false;
  }
  return true;
}

}  // namespace

Shape Layout::strides() const {
  Shape result = repeated(shape.size(), 0);
  std::int64_t stride = 1;
  for (std::size_t place = order.size(); place-- > 0;) {
    result[order[place]] = stride;
    stride *= shape[order[place]];
  }
  return result;
}

bool Layout::is_c_order() const { return lies_alike(shape, strides(), strides_of(shape)); }

Shape axis_order(std::size_t axes, bool is_fortran) {
  Shape order = repeated(axes, 0);
  std::iota(order.begin(), order.end(), 0);
  if (is_fortran) std::reverse(order.begin(), order.end());
  return order;
}

char* BoxReader::place_for(std::size_t count, char* out) {
  return layout_.width == size_of(decoding_.dtype()) ? out : undecoded_.take(count * layout_.width).data();
}

void BoxReader::read(const char* elements, const Box& box, char* out) {
  const Shape strides = layout_.strides(), dense = strides_of(box.shape);
  const std::size_t count = count_of(box.shape);
  const char* first = elements + dot(box.start, strides) * layout_.width;
  if (lies_alike(box.shape, strides, dense)) return decoding_.apply(first, count, out);
  char* place = place_for(count, out);
  copy_elements(box.shape, layout_.width, first, strides, place, dense);
  decoding_.apply(place, count, out);
}

void BoxReader::read(const File& file, std::uint64_t start, const Box& box, char* out) {
  const Shape strides = layout_.strides(), dense = strides_of(box.shape);
  const auto width = static_cast<std::int64_t>(layout_.width);
  const std::size_t count = count_of(box.shape);
  char* place = place_for(count, out);
  start += dot(box.start, strides) * width;

  if (lies_alike(box.shape, strides, dense)) {
    file.read(start, {place, count * layout_.width});
    return decoding_.apply(place, count, out);
  }
  // One call reads a piece: the box's extent along the fastest axes, with the gaps in it.
  Shape piece = repeated(box.shape.size(), 1), pieces = box.shape;
  std::int64_t span = width;
  for (std::size_t position = layout_.order.size(); position-- > 0;) {
    const std::int64_t axis = layout_.order[position], step = strides[axis] * width;
    if (box.shape[axis] == 1) continue;
    if (step - span > max_gap) break;
    piece[axis] = std::min(box.shape[axis], 1 + (max_span - span) / step);
    pieces[axis] = (box.shape[axis] + piece[axis] - 1) / piece[axis];
    span += (piece[axis] - 1) * step;
    if (pieces[axis] > 1) break;
  }
  Shape index = repeated(piece.size(), 0), corner = index, part = index;
  do {
    std::int64_t last = 0;
    for (std::size_t axis = 0; axis < piece.size(); ++axis) {
      corner[axis] = index[axis] * piece[axis];
      part[axis] = std::min(piece[axis], box.shape[axis] - corner[axis]);
      last += (part[axis] - 1) * strides[axis];
    }
    const std::span<char> bytes = span_.take((last + 1) * width);
    file.read(start + dot(corner, strides) * width, bytes);
    copy_elements(part, layout_.width, bytes.data(), strides, place + dot(corner, dense) * width, dense);
  } while (advance(index, pieces));
  decoding_.apply(place, count, out);
}

void write_box(const File& file, std::uint64_t start, const Shape& shape, const Box& box, const Block& block) {
  const Shape strides = strides_of(shape);
  const std::size_t width = size_of(block.dtype());
  Shape runs = box.shape;
  std::size_t run = width;
  for (bool is_whole = true; is_whole && !runs.empty(); runs.pop_back()) {
    run *= runs.back();
    is_whole = runs.back() == shape[runs.size() - 1];
  }
  start += dot(box.start, strides) * width;
  const char* next = bytes_of(block);
  Shape index = repeated(runs.size(), 0);
  do {
    file.write(start + dot(index, strides) * width, {next, run});
    next += run;
  } while (advance(index, runs));
}

}  // namespace weft::detail::arrays
