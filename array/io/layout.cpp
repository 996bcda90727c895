#include "array/io/layout.hpp"

#include <algorithm>
#include <numeric>

#include "array/base/block_bytes.hpp"

namespace weft::detail::arrays {
namespace {

// Reading over a gap of up to this many bytes is cheaper than another system call.
constexpr std::int64_t max_gap = 8 << 10;
/// The most bytes that one read with gaps may cover.
constexpr std::int64_t max_span = 4 << 20;

// Whether the strides `a` and `b` place the elements of `shape` at the same offsets.
bool strides_match(const Shape& shape, const Shape& a, const Shape& b) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return false;
  }
  return true;
}

}  // namespace

Shape StorageLayout::strides() const {
  Shape result = repeated(shape.size(), 0);
  std::int64_t stride = 1;
  for (std::size_t position = order.size(); position-- > 0;) {
    result[order[position]] = stride;
    stride *= shape[order[position]];
  }
  return result;
}

bool StorageLayout::is_c_order() const { return strides_match(shape, strides(), strides_of(shape)); }

Shape axis_order(std::size_t axes, bool is_fortran) {
  Shape order = repeated(axes, 0);
  std::iota(order.begin(), order.end(), 0);
  if (is_fortran) std::reverse(order.begin(), order.end());
  return order;
}

char* BoxReader::undecoded_buffer(std::size_t count, char* out) {
  return layout_.width == size_of(decoding_.dtype()) ? out : undecoded_.reserve(count * layout_.width).data();
}

void BoxReader::read(const char* elements, const Box& box, char* out) {
  const Shape strides = layout_.strides(), dense = strides_of(box.shape);
  const std::size_t count = element_count(box.shape);
  const char* first = elements + dot(box.start, strides) * layout_.width;
  if (strides_match(box.shape, strides, dense)) return decoding_.apply(first, count, out);
  char* undecoded = undecoded_buffer(count, out);
  copy_elements(box.shape, layout_.width, first, strides, undecoded, dense);
  decoding_.apply(undecoded, count, out);
}

void BoxReader::read(const Readable& file, std::uint64_t start, const Box& box, char* out) {
  const Shape strides = layout_.strides(), dense = strides_of(box.shape);
  const auto width = static_cast<std::int64_t>(layout_.width);
  const std::size_t count = element_count(box.shape);
  char* undecoded = undecoded_buffer(count, out);
  start += dot(box.start, strides) * width;

  if (strides_match(box.shape, strides, dense)) {
    file.read(start, {undecoded, count * layout_.width});
    return decoding_.apply(undecoded, count, out);
  }
  // One system call reads a batch, which is the box's extent along the fastest axes together with the gaps in it.
  Shape batch = repeated(box.shape.size(), 1), batch_counts = box.shape;
  std::int64_t span = width;
  for (std::size_t position = layout_.order.size(); position-- > 0;) {
    const std::int64_t axis = layout_.order[position], step = strides[axis] * width;
    if (box.shape[axis] == 1) continue;
    if (step - span > max_gap) break;
    batch[axis] = std::min(box.shape[axis], 1 + (max_span - span) / step);
    batch_counts[axis] = (box.shape[axis] + batch[axis] - 1) / batch[axis];
    span += (batch[axis] - 1) * step;
    if (batch_counts[axis] > 1) break;
  }
  Shape index = repeated(batch.size(), 0), corner = index, part = index;
  do {
    std::int64_t last = 0;
    for (std::size_t axis = 0; axis < batch.size(); ++axis) {
      corner[axis] = index[axis] * batch[axis];
      part[axis] = std::min(batch[axis], box.shape[axis] - corner[axis]);
      last += (part[axis] - 1) * strides[axis];
    }
    const std::span<char> bytes = span_.reserve((last + 1) * width);
    file.read(start + dot(corner, strides) * width, bytes);
    copy_elements(part, layout_.width, bytes.data(), strides, undecoded + dot(corner, dense) * width, dense);
  } while (advance(index, batch_counts));
  decoding_.apply(undecoded, count, out);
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
