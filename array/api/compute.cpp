#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/api/format_support.hpp"
#include "array/base/block_bytes.hpp"
#include "array/metadata/inherit.hpp"
#include "array/plan/planner.hpp"
#include "common/base/units.hpp"
#include "common/os/allocation.hpp"

namespace weft::array {

using detail::arrays::ArrayAccess;
using detail::arrays::Box;
using detail::arrays::chunk_counts;
using detail::arrays::copy_part;
using detail::arrays::element_count;
using detail::arrays::format_shape;
using detail::arrays::FromFutures;
using detail::arrays::Grid;
using detail::arrays::make_array;
using detail::arrays::Planner;
using detail::arrays::repeated;
using detail::arrays::size_of;

namespace {

/// Throws Error if the results cannot fit in this process. Without the check, Linux would grant the memory and then
/// kill the process, perhaps hours later, when the results arrive.
void check_fits_in_memory(const std::vector<Array>& arrays) {
  double bytes = 0;
  for (const Array& array : arrays)
    bytes += static_cast<double>(array.size()) * static_cast<double>(size_of(array.dtype()));
  if (bytes < 0x1p26) return;
  const detail::Allocation allocation = detail::detect_allocation();
  if (bytes <= static_cast<double>(allocation.memory_bytes)) return;
  const Array& largest = *std::ranges::max_element(arrays, {}, &Array::size);
  throw Error{fmt::format(
      "compute would bring {} here, with the shape {}, and this process may use {} ({}). Reduce or slice the array "
      "first, leave it on the workers with persist, or write it with to_zarr.",
      detail::format_bytes(static_cast<std::uint64_t>(std::min(bytes, 0x1p63))), format_shape(largest.shape()),
      detail::format_bytes(allocation.memory_bytes), allocation.memory_source)};
}

/// Submits the planner's only array, and returns the futures of its chunks in C order.
std::vector<Future<Block>> submit_chunks(Planner&& planner, const Grid& grid) {
  std::vector<Future<Block>> futures(element_count(chunk_counts(grid)));
  std::move(planner).submit(
      [&](std::size_t, std::int64_t number, const Future<Block>& future) { futures[number] = future; });
  return futures;
}

}  // namespace

std::vector<Block> compute(const Client& client, const std::vector<Array>& arrays) {
  check_fits_in_memory(arrays);
  /// Which result a chunk belongs to, and where in that result.
  struct Destination {
    std::size_t array;
    Box box;
  };
  std::vector<Destination> destinations;
  std::vector<Future<Block>> futures;
  Planner{client, arrays}.submit([&](std::size_t i, std::int64_t number, const Future<Block>& future) {
    const Grid& grid = ArrayAccess::node(arrays[i])->grid;
    destinations.push_back({i, box_of(grid, chunk_index(grid, number))});
    futures.push_back(future);
  });

  std::vector<Block> results(arrays.size());
  // Chunks are fetched in the order in which they finish, so that an error is seen at once and the workers can free
  // each chunk that has arrived.
  detail::Completions completions{detail::states_of(futures)};
  for (std::size_t left = futures.size(); left > 0; --left) {
    const std::size_t done = completions.next();
    Block block = std::exchange(futures[done], {}).get();
    const auto& [i, box] = destinations[done];
    if (box.shape == arrays[i].shape()) {
      results[i] = std::move(block);
      continue;
    }
    if (results[i].shape() != arrays[i].shape()) results[i] = Block{arrays[i].dtype(), arrays[i].shape()};
    copy_part(block, repeated(box.shape.size(), 0), results[i], box.start, box.shape);
  }
  return results;
}

Block Array::compute(const Client& client) const { return std::move(array::compute(client, {*this}).front()); }

std::vector<Future<Block>> Array::to_futures(const Client& client) const {
  return submit_chunks(Planner{client, {*this}}, node_->grid);
}

Array Array::persist(const Client& client) const {
  if (node_->as<FromFutures>()) return *this;
  Planner planner{client, {*this}};
  FromFutures persisted{.futures = {}, .is_checked = true, .is_on_gpu = planner.is_made_on_gpu(*node_)};
  persisted.futures = submit_chunks(std::move(planner), node_->grid);
  return inherit(make_array(std::move(persisted), dtype(), node_->grid), *this, detail::arrays::Keep::all);
}

}  // namespace weft::array

namespace weft::detail::arrays {

void submit_each_chunk(const Client& client, const array::Array& array,
                       const std::function<void(const Box&, const Future<Block>&)>& on_submitted) {
  const Grid& grid = ArrayAccess::node(array)->grid;
  Planner{client, {array}}.submit([&](std::size_t, std::int64_t number, const Future<Block>& future) {
    on_submitted(box_of(grid, chunk_index(grid, number)), future);
  });
}

}  // namespace weft::detail::arrays
