#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/block_bytes.hpp"
#include "array/planner.hpp"
#include "common/base/units.hpp"
#include "common/os/allocation.hpp"

namespace weft::array {

using namespace detail::arrays;

namespace {

/// The kernel would grant the memory, and kill the process hours later.
void expect_room(const std::vector<Array>& arrays) {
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
      detail::format_bytes(static_cast<std::uint64_t>(std::min(bytes, 0x1p63))), text_of(largest.shape()),
      detail::format_bytes(allocation.memory_bytes), allocation.memory_source)};
}

}  // namespace

std::vector<Block> compute(const Client& client, const std::vector<Array>& arrays) {
  expect_room(arrays);
  struct Place {
    std::size_t array;
    Box box;
  };
  std::vector<Place> places;
  std::vector<Future<Block>> futures;
  {
    Planner planner{client, arrays};
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      planner.submit(*Inside::node(arrays[i]), [&](const Box& box, const Future<Block>& future) {
        places.push_back({i, box});
        futures.push_back(future);
      });
    }
  }

  std::vector<Block> results(arrays.size());
  // As they finish, so that an error is seen at once and the workers can let go of what has arrived.
  detail::Completions completions{detail::cells_of(futures)};
  for (std::size_t left = futures.size(); left > 0; --left) {
    const std::size_t done = completions.next();
    Block block = std::exchange(futures[done], {}).get();
    const auto& [i, box] = places[done];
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
  std::vector<Future<Block>> futures;
  for_each_chunk(client, *this, [&](const Box&, const Future<Block>& future) { futures.push_back(future); });
  return futures;
}

Array Array::persist(const Client& client) const {
  if (node_->as<Held>()) return *this;
  Planner planner{client, {*this}};
  Held held{.futures = {}, .is_checked = true, .is_on_gpu = planner.is_made_on_gpu(*node_)};
  planner.submit(*node_, [&](const Box&, const Future<Block>& future) { held.futures.push_back(future); });
  return make_array(std::move(held), dtype(), node_->grid);
}

}  // namespace weft::array

namespace weft::detail::arrays {

void for_each_chunk(const Client& client, const array::Array& array,
                    const std::function<void(const Box&, const Future<Block>&)>& take) {
  Planner{client, {array}}.submit(*Inside::node(array), take);
}

}  // namespace weft::detail::arrays
