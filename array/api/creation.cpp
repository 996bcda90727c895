#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/api/format_support.hpp"
#include "array/base/block_bytes.hpp"
#include "array/metadata/inherit.hpp"
#include "array/operations/from_array.hpp"
#include "array/operations/map_blocks.hpp"

namespace weft::array {

using detail::arrays::Arange;
using detail::arrays::AxisChunks;
using detail::arrays::BlockTask;
using detail::arrays::bytes_of;
using detail::arrays::chunk_counts;
using detail::arrays::Constant;
using detail::arrays::element_count;
using detail::arrays::format_shape;
using detail::arrays::FromArray;
using detail::arrays::FromFutures;
using detail::arrays::Grid;
using detail::arrays::grid_for;
using detail::arrays::grid_of;
using detail::arrays::make_array;
using detail::arrays::MapBlocks;
using detail::arrays::Node;
using detail::arrays::NodePtr;
using detail::arrays::Random;
using detail::arrays::size_of;

Array::Array() : Array{zeros({0})} {}

DType Array::dtype() const { return node_->dtype; }

const Shape& Array::shape() const { return node_->shape; }

std::int64_t Array::size() const { return element_count(shape()); }

std::vector<Shape> Array::chunks() const {
  std::vector<Shape> lengths;
  for (const AxisChunks& axis_chunks : node_->grid) {
    Shape& axis_lengths = lengths.emplace_back();
    for (std::int64_t chunk = 0; chunk < axis_chunks.count(); ++chunk)
      axis_lengths.push_back(axis_chunks.length(chunk));
  }
  return lengths;
}

Array random(const Shape& shape, const Shape& chunks, std::uint64_t seed) {
  return make_array(Random{seed}, DType::float64, grid_for(shape, chunks, DType::float64));
}

Array arange(std::int64_t stop, const Shape& chunks) {
  return make_array(Arange{}, DType::int64, grid_for({std::max<std::int64_t>(stop, 0)}, chunks, DType::int64));
}

Array full(const Shape& shape, const Shape& chunks, const Block& value) {
  if (value.size() != 1)
    throw Error{
        fmt::format("full needs one value, and got a block of shape {}. Use from_array.", format_shape(value.shape()))};
  Constant constant{};
  std::memcpy(&constant.bytes, bytes_of(value), size_of(value.dtype()));
  return make_array(constant, value.dtype(), grid_for(shape, chunks, value.dtype()));
}

Array from_array(Block values, const Shape& chunks) {
  const DType dtype = values.dtype();
  Grid grid = grid_for(values.shape(), chunks, dtype);
  return make_array(std::make_shared<FromArray>(std::move(values)), dtype, std::move(grid));
}

Array from_futures(std::vector<Future<Block>> futures, const std::vector<Shape>& chunks, DType dtype) {
  Grid grid = grid_of(chunks);
  const Shape counts = chunk_counts(grid);
  if (static_cast<std::int64_t>(futures.size()) != element_count(counts)) {
    throw Error{fmt::format("from_futures got {} futures for a grid of {} chunks. Give one for each of the {}.",
                            futures.size(), format_shape(counts), element_count(counts))};
  }
  if (!std::ranges::all_of(futures, &Future<Block>::valid))
    throw Error{"from_futures got an empty future. Give it only those that submit or scatter returned."};
  return make_array(FromFutures{std::move(futures), false}, dtype, std::move(grid));
}

Array Array::mapped(const std::vector<Array>& arrays, const MapOptions& options, BlockTask task) {
  if (arrays.empty()) throw Error{"map_blocks got no arrays. Give it at least one."};
  const Node& first = *arrays.front().node_;
  const Shape counts = chunk_counts(first.grid);
  std::vector<NodePtr> inputs;
  for (const Array& array : arrays) {
    if (const Shape other = chunk_counts(array.node_->grid); other != counts) {
      throw Error{fmt::format(
          "map_blocks cannot pair the shape {} in {} chunks with the shape {} in {} chunks. Use "
          "rechunk to give them as many along each axis.",
          format_shape(first.shape), format_shape(counts), format_shape(array.shape()), format_shape(other))};
    }
    inputs.push_back(array.node_);
  }
  Grid grid = options.chunks ? grid_of(*options.chunks) : first.grid;
  if (element_count(chunk_counts(grid)) != element_count(counts)) {
    throw Error{fmt::format("map_blocks makes one chunk from each of {}, but its options describe {}.",
                            element_count(counts), element_count(chunk_counts(grid)))};
  }
  Array result = make_array(std::make_shared<MapBlocks>(std::move(task)), options.dtype.value_or(first.dtype),
                            std::move(grid), std::move(inputs));
  return detail::arrays::inherit_mapped(std::move(result), arrays.front());
}

}  // namespace weft::array

namespace weft::detail::arrays {

array::Array array_from_source(SourceInfo info, const Shape& chunks) {
  const DType dtype = info.dtype;
  Grid grid = grid_for(info.shape, chunks, dtype, info.storage_chunk);
  return make_array(std::move(info), dtype, std::move(grid));
}

}  // namespace weft::detail::arrays
