#include "array/cuda/variant.hpp"

#include <algorithm>
#include <numeric>

namespace weft::detail::arrays::cuda {
namespace {

constexpr std::size_t widest_load_bytes = 16;
constexpr int max_width = 4;
constexpr int max_unroll = 4;
/// Each has a tile of 8.25 KiB, and a reduction needs up to 8 KiB, of the 48 KiB of shared memory that a block may
/// have.
constexpr int max_transposed_leaves = 4;
/// Along a shorter axis, most of a tile would be empty.
constexpr std::int64_t min_tiled_length = tile_side / 2;
/// Limits on one pass of an unrolled loop: its instructions, and the bytes that it loads into registers.
constexpr std::size_t max_unrolled_instructions = 512;
constexpr std::size_t max_loaded_bytes = 160;
/// The time to compile grows faster than the length of a function, and is about a second here.
constexpr std::size_t max_inlined_instructions = 1000;

using Axes = std::vector<std::size_t>;

bool is_in_memory(const Leaf& leaf) { return leaf.kind != Leaf::Kind::positions; }

void reorder_axes(Piece& piece, const Axes& order) {
  const auto reorder = [&](Shape& numbers) {
    const Shape before = numbers;
    for (std::size_t i = 0; i < order.size(); ++i) numbers[i] = before[order[i]];
  };
  reorder(piece.shape);
  reorder(piece.result.strides);
  for (Walk& leaf : piece.leaves) reorder(leaf.strides);
}

template <class Key>
void sort_axes(Piece& piece, Key key) {
  Axes order(piece.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  reorder_axes(piece, order);
}

/// The leaf of which the piece reads most bytes, or null if it reads none.
const Walk* largest_leaf(const Program& program, const Piece& piece) {
  const Walk* largest = nullptr;
  double max_bytes = 0;
  for (std::size_t i = 0; i < piece.leaves.size(); ++i) {
    auto bytes = static_cast<double>(is_in_memory(program.leaves[i]) ? size_of(program.leaves[i].dtype) : 0);
    for (std::size_t axis = 0; axis < piece.shape.size(); ++axis)
      bytes *= static_cast<double>(piece.leaves[i].strides[axis] != 0 ? piece.shape[axis] : 1);
    if (bytes <= max_bytes) continue;
    max_bytes = bytes;
    largest = &piece.leaves[i];
  }
  return largest;
}

/// A reduction may take its elements in any order. So the inner axis becomes the one along which its largest leaf is
/// most compact, or the longest if it reads no memory.
void choose_inner_axis(const Program& program, Piece& piece) {
  if (const Walk* const largest = largest_leaf(program, piece)) {
    const Shape strides = largest->strides;
    sort_axes(piece, [&](std::size_t axis) { return strides[axis] == 0 ? INT64_MIN : -std::abs(strides[axis]); });
    join_axes(piece);
  } else {
    sort_axes(piece, [shape = piece.shape](std::size_t axis) { return shape[axis]; });
  }
}

bool is_transposed(const Leaf& leaf, const Walk& walk, std::size_t cross) {
  return is_in_memory(leaf) && std::abs(walk.strides[cross]) == 1 && std::abs(walk.strides.back()) >= min_tiled_length;
}

/// An axis along which a leaf is contiguous while the inner axis scatters it.
std::optional<std::size_t> find_cross_axis(const Program& program, const Piece& piece) {
  if (piece.shape.back() < min_tiled_length) return std::nullopt;
  for (std::size_t i = 0; i < piece.leaves.size(); ++i) {
    for (std::size_t axis = 0; axis + 1 < piece.shape.size(); ++axis) {
      if (piece.shape[axis] >= min_tiled_length && is_transposed(program.leaves[i], piece.leaves[i], axis)) return axis;
    }
  }
  return std::nullopt;
}

/// Of one element, very roughly.
std::size_t instructions_of(const Program& program) {
  std::size_t count = 0;
  for (const Step& step : program.steps) {
    count += step.op == Op::random ? 24 : !is_long_operation(step.op) ? 1 : step.type == DType::float32 ? 16 : 48;
  }
  return count;
}

/// An operand that is in memory.
struct Stored {
  std::size_t number;
  const Walk* walk;
  std::size_t element_bytes;

  [[nodiscard]] bool is_aligned(int width) const {
    const std::uint64_t address = reinterpret_cast<std::uintptr_t>(walk->on_gpu) + walk->first * element_bytes;
    return walk->strides.back() == 1 && address % (width * element_bytes) == 0 &&
           std::all_of(walk->strides.begin(), walk->strides.end() - 1,
                       [&](std::int64_t each) { return each % width == 0; });
  }
};

std::vector<Stored> stored_operands(const Program& program, Fold fold, const Piece& piece) {
  std::vector<Stored> stored;
  for (std::size_t i = 0; i < piece.leaves.size(); ++i) {
    if (is_in_memory(program.leaves[i])) stored.push_back({i, &piece.leaves[i], size_of(program.leaves[i].dtype)});
  }
  if (fold == Fold::none) stored.push_back({piece.leaves.size(), &piece.result, size_of(program.steps.back().result)});
  return stored;
}

/// Sets `width` and `unroll`, and marks the operands that can move as vectors.
void vectorise(const Program& program, const Piece& piece, const std::vector<Stored>& stored, Variant& variant) {
  std::size_t widest_element = 1, loaded_bytes = 0;
  for (const Stored& operand : stored) {
    if (operand.walk->strides.back() == 1) widest_element = std::max(widest_element, operand.element_bytes);
    if (operand.walk != &piece.result) loaded_bytes += std::max<std::size_t>(operand.element_bytes, 4);
  }
  const auto fits = [&, instructions = instructions_of(program)](std::size_t elements) {
    return elements * instructions <= max_unrolled_instructions && elements * loaded_bytes <= max_loaded_bytes;
  };
  const int width = std::min(max_width, static_cast<int>(widest_load_bytes / widest_element));
  if (fits(width) && (variant.loop == Loop::rows || piece.shape.back() % width == 0)) {
    for (const Stored& operand : stored) {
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

Variant choose_variant(const Program& program, Fold fold, Piece& piece) {
  if (fold != Fold::none) choose_inner_axis(program, piece);
  const std::size_t inner = piece.shape.size() - 1;
  const std::optional<std::size_t> cross = find_cross_axis(program, piece);
  const auto is_kept = [&](std::size_t axis) { return fold != Fold::none && piece.result.strides[axis] != 0; };
  Variant variant{.loop = cross            ? Loop::tiles
                          : is_kept(inner) ? Loop::columns
                                           : Loop::rows,
                  .keeps_cross = cross && is_kept(*cross),
                  .keeps_inner = is_kept(inner)};
  for (std::size_t axis = 0; axis < inner; ++axis) {
    if (axis != cross) ++(is_kept(axis) ? variant.kept_axes : variant.looped_axes);
  }
  sort_axes(piece, [&](std::size_t axis) { return axis == inner ? 3 : axis == cross ? 2 : is_kept(axis) ? 0 : 1; });

  const std::vector<Stored> stored = stored_operands(program, fold, piece);
  variant.operands.assign(piece.leaves.size() + 1, Access::position);
  int transposed = 0;
  for (const Stored& operand : stored) {
    const std::int64_t stride = operand.walk->strides.back();
    Access& access = variant.operands[operand.number];
    access = stride == 1 ? Access::contiguous : stride == 0 ? Access::broadcast : Access::strided;
    if (cross && operand.walk != &piece.result &&
        is_transposed(program.leaves[operand.number], *operand.walk, inner - 1) &&
        ++transposed <= max_transposed_leaves)
      access = Access::transposed;
  }
  if (!cross) vectorise(program, piece, stored, variant);
  variant.inlines_functions = instructions_of(program) <= max_inlined_instructions;
  return variant;
}

}  // namespace weft::detail::arrays::cuda
