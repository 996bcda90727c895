#include "array/execution/moves.hpp"

#include <algorithm>
#include <cstring>

#include <weft/client.hpp>

#include "array/base/array_access.hpp"
#include "array/base/block_bytes.hpp"
#include "worker/gpu_tasks/gpu_task.hpp"

namespace weft::detail::arrays {
namespace {

/// Reshaping needs no GPU to itself.
[[maybe_unused]] const bool is_pipelined = gpu_tasks::register_pipelined(Target::of(&reshape_block));

/// Where the elements of one position along the axis lie. Those for the next index of the earlier axes are `stride`
/// bytes further on.
struct Origin {
  const char* first;
  std::size_t stride;
};

/// Copies `width` bytes from each origin, `rows` times. With a constant width, each copy is one instruction.
template <class Width>
void copy_rows(const std::vector<Origin>& origins, std::size_t rows, Width width, char* out) {
  for (std::size_t row = 0; row < rows; ++row) {
    for (const Origin& origin : origins) {
      std::memcpy(out, origin.first + row * origin.stride, width);
      out += width;
    }
  }
}

}  // namespace

Block gather_blocks(const std::vector<Block>& blocks, std::size_t axis, const std::vector<std::int64_t>& positions) {
  Shape shape = blocks.at(0).shape();
  shape[axis] = std::ssize(positions);
  Block result{blocks[0].dtype(), shape};
  const std::size_t inner = strides_of(shape)[axis], width = inner * size_of(result.dtype());

  std::vector<std::int64_t> starts;
  std::vector<Origin> block_origins;
  std::int64_t length = 0;
  for (const Block& block : blocks) {
    starts.push_back(length);
    block_origins.push_back({bytes_of(block), block.shape()[axis] * width});
    length += block.shape()[axis];
  }
  std::vector<Origin> origins;
  origins.reserve(positions.size());
  for (const std::int64_t position : positions) {
    const std::size_t block = std::ranges::upper_bound(starts, position) - starts.begin() - 1;
    origins.push_back({block_origins[block].first + (position - starts[block]) * width, block_origins[block].stride});
  }

  const std::size_t rows = result.size() / (positions.size() * inner);
  char* const out = writable_bytes_of(result);
  if (width == 4)
    copy_rows(origins, rows, std::integral_constant<std::size_t, 4>{}, out);
  else if (width == 8)
    copy_rows(origins, rows, std::integral_constant<std::size_t, 8>{}, out);
  else
    copy_rows(origins, rows, width, out);
  return result;
}
WEFT_TASK(gather_blocks, "array.take");

Block reshape_block(const Block& block, const Shape& shape) { return ArrayAccess::reshaped(block, shape); }
WEFT_TASK(reshape_block, "array.reshape");

}  // namespace weft::detail::arrays
