#include "array/execution/cpu/tile_evaluator.hpp"

#include <weft/error.hpp>

#include "array/base/block_bytes.hpp"
#include "array/execution/common/reduction_states.hpp"

namespace weft::detail::arrays {
namespace {

/// The layout of an operand by its number. The leaves come first, and the result last.
template <class P>
auto& operand_of(P& region, std::size_t number) {
  return number < region.leaves.size() ? region.leaves[number] : region.result;
}

std::uint64_t offset_at(const OperandLayout& layout, const Shape& index) {
  return layout.first + dot(index, layout.strides);
}

void find_offsets(const Shape& tile, const Shape& strides, std::vector<std::int64_t>& offsets) {
  offsets.assign(1, 0);
  for (std::size_t axis = tile.size(); axis-- > 0;) {
    const std::size_t inner = offsets.size();
    offsets.resize(inner * tile[axis]);
    for (std::size_t i = inner; i < offsets.size(); ++i) offsets[i] = offsets[i - inner] + strides[axis];
  }
}

bool is_consecutive(const std::vector<std::int64_t>& offsets) {
  return std::ranges::adjacent_find(offsets, [](std::int64_t a, std::int64_t b) { return b != a + 1; }) ==
         offsets.end();
}

void expect_no_negative_power(const Step& step, const void* exponents, std::size_t count) {
  with_type(step.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      if (std::ranges::min(std::span{static_cast<const T*>(exponents), count}) < 0) throw Error{negative_power_message};
    }
  });
}

/// Splits a region that has a transposed leaf into narrow strips. Along a row, such a leaf uses only one element of
/// each cache line. In a strip, tiles are nearly square, and use the rest of each line too.
std::vector<Region> split_into_strips(const Region& region) {
  constexpr std::int64_t width = 32;
  const std::size_t last = region.shape.size() - 1;
  const auto across = std::ranges::find_if(region.leaves, [&](const OperandLayout& layout) {
    return layout.block != nullptr && std::abs(layout.strides[last]) >= 8 && std::ranges::count(layout.strides, 1) != 0;
  });
  if (across == region.leaves.end() || region.shape[last] < 2 * width) return {region};
  const auto down = static_cast<std::size_t>(std::ranges::find(across->strides, 1) - across->strides.begin());

  const std::int64_t count = region.shape[last] / width;
  Region strips = region, rest = region;
  // The new order of the axes is: the other axes, the strip's number, the axis `down`, and the index within the strip.
  const auto reorder = [&](Shape& numbers, std::int64_t for_strip, std::int64_t for_place) {
    numbers[last] = for_strip;
    std::rotate(numbers.begin() + down, numbers.begin() + down + 1, numbers.end());
    numbers.push_back(for_place);
  };
  reorder(strips.shape, count, width);
  rest.shape[last] %= width;
  for (std::size_t i = 0; i <= region.leaves.size(); ++i) {
    const std::int64_t stride = operand_of(rest, i).strides[last];
    reorder(operand_of(strips, i).strides, stride * width, stride);
    operand_of(rest, i).first += count * width * stride;
  }
  if (rest.shape[last] == 0) return {strips};
  return {strips, rest};
}

}  // namespace

TileEvaluator::TileEvaluator(const FusedProgram& program)
    : program_{program},
      registers_(program.registers),
      values_(program.registers),
      patterns_(program.leaves.size() + 1),
      blocks_(program.leaves.size()) {
  for (const Step& step : program.steps) kernels_.push_back(kernel_for(step));
  for (std::size_t i = 0; i < program.leaves.size(); ++i) patterns_[i].width = size_of(program.leaves[i].dtype);
  patterns_.back().width = size_of(program.steps.back().result);
  for (const Leaf& leaf : program.leaves)
    fills_.push_back(kernel_for({.op = Op::constant, .type = leaf.dtype, .result = leaf.dtype}));
}

template <class Consume>
void TileEvaluator::run(const Region& region, char* result, Consume consume) {
  // A tile covers `rows` indices of the axis `split`, and the whole of every later axis.
  std::size_t split = region.shape.size() - 1;
  std::int64_t inner = 1;
  // A long row is a tile of its own, so that leaves are read in place. A reduction keeps the order of its sums instead.
  const std::int64_t long_row =
      3 * region.leaves.size() >= kernels_.size() ? 32 : 128;  // Each tile pays for each step.
  const bool keeps_rows = region.shape.back() >= long_row && std::ranges::count(region.result.strides, 0) == 0;
  while (!keeps_rows && split > 0 && inner * region.shape[split] <= max_elements) inner *= region.shape[split--];
  const std::int64_t length = region.shape[split];
  std::int64_t rows = std::min(length, max_elements / inner);
  if (rows > 16 && rows < length) rows -= rows % 4;  // Keeps the tile a whole number of vectors.
  Shape tile = region.shape;
  std::fill_n(tile.begin(), split, 1);
  tile[split] = rows;

  for (std::size_t i = 0; i < patterns_.size(); ++i) {
    const OperandLayout& layout = operand_of(region, i);
    find_offsets(tile, layout.strides, patterns_[i].offsets);
    patterns_[i].is_dense = is_consecutive(patterns_[i].offsets);
    patterns_[i].is_one_element = std::ranges::all_of(patterns_[i].offsets, std::logical_not{});
    if (layout.block != nullptr) blocks_[i] = bytes_of(*layout.block);
  }

  // The kernels of maths functions work in whole vectors, and so need a register.
  const Step& last = program_.steps.back();
  const bool writes_in_place =
      result != nullptr && patterns_.back().is_dense && last.op >= Op::cast && vector_math_kernel_for(last) == nullptr;

  Shape outer = region.shape;
  outer.resize(split + 1);
  outer[split] = 1;
  Shape start = repeated(split + 1, 0);
  unsigned done = 0;
  do {
    for (; start[split] < length; start[split] += rows) {
      if (++done % 1024 == 0) throw_if_stop_requested();
      const auto count = static_cast<std::size_t>(std::min(rows, length - start[split]) * inner);
      char* const place = writes_in_place ? result + offset_at(region.result, start) * patterns_.back().width : nullptr;
      consume(evaluate(region, start, count, place), count, start);
    }
  } while (advance(start, outer));
}

const void* TileEvaluator::evaluate(const Region& region, const Shape& start, std::size_t count, void* last_out) {
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const Step& step = program_.steps[i];
    void* const out = last_out != nullptr && i + 1 == kernels_.size() ? last_out : registers_[step.out].bytes;
    values_[step.out] = out;
    if (step.op == Op::constant) {
      kernels_[i](&step.word, nullptr, nullptr, out, count);
    } else if (step.op < Op::cast) {
      const std::uint64_t first = offset_at(region.leaves[step.word], start);
      const Pattern& pattern = patterns_[step.word];
      values_[step.out] = step.op == Op::load && pattern.is_dense ? blocks_[step.word] + first * pattern.width
                                                                  : read_leaf(step, first, count);
    } else {
      if (step.op == Op::power) expect_no_negative_power(step, values_[step.y], count);
      kernels_[i](values_[step.x], values_[step.y], values_[step.z], out, count);
    }
  }
  return values_[program_.steps.back().out];
}

const void* TileEvaluator::read_leaf(const Step& step, std::uint64_t first, std::size_t count) {
  void* const out = registers_[step.out].bytes;
  const Pattern& pattern = patterns_[step.word];
  const std::int64_t* const offsets = pattern.offsets.data();
  if (step.op == Op::random) {
    generate_uniform(program_.leaves[step.word].key, first, offsets, static_cast<double*>(out), count);
    return out;
  }
  if (step.op == Op::index) {
    for (std::size_t i = 0; i < count; ++i) static_cast<std::uint64_t*>(out)[i] = first + offsets[i];
    return out;
  }
  return with_type(step.type, [&]<class T>(T) -> const void* {
    const T* const elements = reinterpret_cast<const T*>(blocks_[step.word]) + first;
    if (pattern.is_one_element)
      fills_[step.word](elements, nullptr, nullptr, out, count);
    else
      for (std::size_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = elements[offsets[i]];
    return out;
  });
}

void TileEvaluator::write(const Region& whole, char* out) {
  const Pattern& pattern = patterns_.back();
  for (const Region& region : split_into_strips(whole)) {
    run(region, out, [&](const void* values, std::size_t count, const Shape& start) {
      with_type(program_.steps.back().result, [&]<class T>(T) {
        T* const elements = reinterpret_cast<T*>(out) + offset_at(region.result, start);
        if (values == elements) return;
        const std::int64_t* const offsets = pattern.offsets.data();
        if (pattern.is_dense)
          std::memcpy(elements, values, count * sizeof(T));
        else
          for (std::size_t i = 0; i < count; ++i) elements[offsets[i]] = static_cast<const T*>(values)[i];
      });
    });
  }
}

void TileEvaluator::reduce(const Region& whole, Reduction reduction, char* states) {
  const std::size_t width = state_size(reduction);
  for (const Region& region : split_into_strips(whole)) {
    // Trailing axes that were not coalesced because of a leaf's strides may still form one row of states.
    const Shape& strides = region.result.strides;
    std::int64_t row = region.shape.back();
    for (std::size_t axis = strides.size() - 1; axis > 0 && strides[axis - 1] == strides.back() * row; --axis)
      row *= region.shape[axis - 1];
    run(region, nullptr, [&](const void* values, std::size_t count, const Shape& start) {
      ReductionTile tile{values,
                         count,
                         std::min<std::size_t>(row, count),
                         strides.back(),
                         patterns_.back().offsets.data(),
                         states + offset_at(region.result, start) * width};
      if (takes_positions(reduction)) {
        tile.first_position = static_cast<std::int64_t>(offset_at(region.leaves.back(), start));
        tile.position_offsets = patterns_[region.leaves.size() - 1].offsets.data();
      }
      reduce_tile(reduction, tile);
    });
  }
}

}  // namespace weft::detail::arrays
