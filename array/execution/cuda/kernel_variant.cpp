#include "array/execution/cuda/kernel_variant.hpp"

#include <algorithm>
#include <numeric>

namespace weft::detail::arrays::cuda {
namespace {

constexpr std::size_t widest_load_bytes = 16;
constexpr int max_width = 4;
constexpr int max_unroll = 4;
/// A block may use 48 KiB of shared memory. Each transposed leaf needs a tile of 8.25 KiB, and a reduction needs up to
/// 8 KiB.
constexpr int max_transposed_leaves = 4;
/// Along a shorter axis, most of a tile would be empty.
constexpr std::int64_t min_tiled_length = tile_side / 2;
/// Limits on one pass of an unrolled loop: its instructions, and the bytes that it loads into registers.
constexpr std::size_t max_unrolled_instructions = 512;
constexpr std::size_t max_loaded_bytes = 160;
/// Compile time grows faster than the length of a function, and is about a second at this length.
constexpr std::size_t max_inlined_instructions = 1000;

using Axes = std::vector<std::size_t>;

bool is_in_memory(const Leaf& leaf) { return leaf.kind != Leaf::Kind::positions; }

void reorder_axes(Region& region, const Axes& order) {
  const auto reorder = [&](Shape& numbers) {
    const Shape before = numbers;
    for (std::size_t i = 0; i < order.size(); ++i) numbers[i] = before[order[i]];
  };
  reorder(region.shape);
  reorder(region.result.strides);
  for (OperandLayout& leaf : region.leaves) reorder(leaf.strides);
}

template <class Key>
void sort_axes(Region& region, Key key) {
  Axes order(region.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, std::move(key));
  reorder_axes(region, order);
}

/// The leaf from which the region reads the most bytes, or null if the region reads no memory.
const OperandLayout* largest_leaf(const FusedProgram& program, const Region& region) {
  const OperandLayout* largest = nullptr;
  double max_bytes = 0;
  for (std::size_t i = 0; i < region.leaves.size(); ++i) {
    auto bytes = static_cast<double>(is_in_memory(program.leaves[i]) ? size_of(program.leaves[i].dtype) : 0);
    for (std::size_t axis = 0; axis < region.shape.size(); ++axis)
      bytes *= static_cast<double>(region.leaves[i].strides[axis] != 0 ? region.shape[axis] : 1);
    if (bytes <= max_bytes) continue;
    max_bytes = bytes;
    largest = &region.leaves[i];
  }
  return largest;
}

/// Reorders the axes of a reduction, which may take its elements in any order. The inner axis becomes the one on which
/// the largest leaf has the smallest stride, or the longest axis if no leaf is in memory.
void choose_inner_axis(const FusedProgram& program, Region& region) {
  if (const OperandLayout* const largest = largest_leaf(program, region)) {
    const Shape strides = largest->strides;
    sort_axes(region, [&](std::size_t axis) { return strides[axis] == 0 ? INT64_MIN : -std::abs(strides[axis]); });
    coalesce_axes(region);
  } else {
    sort_axes(region, [shape = region.shape](std::size_t axis) { return shape[axis]; });
  }
}

bool is_transposed(const Leaf& leaf, const OperandLayout& layout, std::size_t cross) {
  return is_in_memory(leaf) && std::abs(layout.strides[cross]) == 1 &&
         std::abs(layout.strides.back()) >= min_tiled_length;
}

/// Finds an axis along which some leaf is contiguous, although that leaf has a large stride along the inner axis.
std::optional<std::size_t> find_cross_axis(const FusedProgram& program, const Region& region) {
  if (region.shape.back() < min_tiled_length) return std::nullopt;
  for (std::size_t i = 0; i < region.leaves.size(); ++i) {
    for (std::size_t axis = 0; axis + 1 < region.shape.size(); ++axis) {
      if (region.shape[axis] >= min_tiled_length && is_transposed(program.leaves[i], region.leaves[i], axis))
        return axis;
    }
  }
  return std::nullopt;
}

/// A very rough count of the GPU instructions that the program needs for one element.
std::size_t instructions_of(const FusedProgram& program) {
  std::size_t count = 0;
  for (const Step& step : program.steps) {
    count += step.op == Op::random ? 24 : !is_long_operation(step.op) ? 1 : step.type == DType::float32 ? 16 : 48;
  }
  return count;
}

/// An operand that is in memory.
struct MemoryOperand {
  std::size_t number;
  const OperandLayout* layout;
  std::size_t element_bytes;

  [[nodiscard]] bool is_aligned(int width) const {
    const std::uint64_t address = reinterpret_cast<std::uintptr_t>(layout->device_data) + layout->first * element_bytes;
    return layout->strides.back() == 1 && address % (width * element_bytes) == 0 &&
           std::all_of(layout->strides.begin(), layout->strides.end() - 1,
                       [&](std::int64_t each) { return each % width == 0; });
  }
};

std::vector<MemoryOperand> memory_operands(const FusedProgram& program, Reduction reduction, const Region& region) {
  std::vector<MemoryOperand> operands;
  for (std::size_t i = 0; i < region.leaves.size(); ++i) {
    if (is_in_memory(program.leaves[i])) operands.push_back({i, &region.leaves[i], size_of(program.leaves[i].dtype)});
  }
  if (reduction == Reduction::none)
    operands.push_back({region.leaves.size(), &region.result, size_of(program.steps.back().result)});
  return operands;
}

/// Sets `width` and `unroll`, and marks the operands that can move as vectors.
void vectorise(const FusedProgram& program, const Region& region, const std::vector<MemoryOperand>& operands,
               KernelVariant& variant) {
  std::size_t widest_element = 1, loaded_bytes = 0;
  for (const MemoryOperand& operand : operands) {
    if (operand.layout->strides.back() == 1) widest_element = std::max(widest_element, operand.element_bytes);
    if (operand.layout != &region.result) loaded_bytes += std::max<std::size_t>(operand.element_bytes, 4);
  }
  const auto fits = [&, instructions = instructions_of(program)](std::size_t elements) {
    return elements * instructions <= max_unrolled_instructions && elements * loaded_bytes <= max_loaded_bytes;
  };
  const int width = std::min(max_width, static_cast<int>(widest_load_bytes / widest_element));
  if (fits(width) && (variant.loop == Loop::rows || region.shape.back() % width == 0)) {
    for (const MemoryOperand& operand : operands) {
      if (!operand.is_aligned(width)) continue;
      variant.operands[operand.number] = Access::vector;
      variant.width = width;
    }
  }
  while (loaded_bytes != 0 && variant.unroll < max_unroll && fits(2 * variant.unroll * variant.width))
    variant.unroll *= 2;
}

}  // namespace

bool is_long_operation(Op op) {
  return (op >= Op::sqrt && op <= Op::hypot) || (op >= Op::floor_divide && op <= Op::power);
}

KernelVariant choose_variant(const FusedProgram& program, Reduction reduction, Region& region) {
  if (reduction != Reduction::none) choose_inner_axis(program, region);
  const std::size_t inner = region.shape.size() - 1;
  const std::optional<std::size_t> cross = find_cross_axis(program, region);
  const auto is_kept = [&](std::size_t axis) {
    return reduction != Reduction::none && region.result.strides[axis] != 0;
  };
  KernelVariant variant{.loop = cross            ? Loop::tiles
                                : is_kept(inner) ? Loop::columns
                                                 : Loop::rows,
                        .keeps_cross = cross && is_kept(*cross),
                        .keeps_inner = is_kept(inner)};
  for (std::size_t axis = 0; axis < inner; ++axis) {
    if (axis != cross) ++(is_kept(axis) ? variant.kept_axes : variant.looped_axes);
  }
  sort_axes(region, [&](std::size_t axis) { return axis == inner ? 3 : axis == cross ? 2 : is_kept(axis) ? 0 : 1; });

  const std::vector<MemoryOperand> operands = memory_operands(program, reduction, region);
  variant.operands.assign(region.leaves.size() + 1, Access::position);
  int transposed = 0;
  for (const MemoryOperand& operand : operands) {
    const std::int64_t stride = operand.layout->strides.back();
    Access& access = variant.operands[operand.number];
    access = stride == 1 ? Access::contiguous : stride == 0 ? Access::broadcast : Access::strided;
    if (cross && operand.layout != &region.result &&
        is_transposed(program.leaves[operand.number], *operand.layout, inner - 1) &&
        ++transposed <= max_transposed_leaves)
      access = Access::transposed;
  }
  if (!cross) vectorise(program, region, operands, variant);
  variant.inlines_functions = instructions_of(program) <= max_inlined_instructions;
  return variant;
}

}  // namespace weft::detail::arrays::cuda
