#include "array/execution/cuda/launch_plan.hpp"

#include <algorithm>
#include <bit>

#include "array/execution/cuda/launcher.hpp"

namespace weft::detail::arrays::cuda {
namespace {

/// Several times as many blocks as the largest GPUs run at once, so that little of a GPU idles while the last blocks
/// end.
constexpr std::int64_t target_blocks = 8192;
/// A thread needs divisions to find its first element, and takes part in its team's reduction. This many elements
/// amortise both costs.
constexpr std::int64_t min_elements_per_thread = 16;
/// Every thread that walks down a column writes a state. With this many iterations for each thread, the states are a
/// small part of the memory traffic.
constexpr std::int64_t min_iterations_per_column_thread = 32;
/// Kernels index a segment with an int.
constexpr std::int64_t max_segment_length = std::int64_t{1} << 30;

int floor_log2(std::int64_t number) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(number, 1)))) - 1;
}
int ceil_log2(std::int64_t number) { return number <= 1 ? 0 : floor_log2(number - 1) + 1; }

/// The fewest parts into which `rounds` can be split, such that no part gets more rounds than it would with `at_most`
/// parts.
std::int64_t even_parts(std::int64_t rounds, std::int64_t at_most) {
  return divide_rounding_up(rounds, divide_rounding_up(rounds, at_most));
}

void plan_rows(const KernelVariant& variant, std::int64_t length, std::int64_t elements_per_thread,
               Geometry& geometry) {
  const std::int64_t batch = variant.width * variant.unroll, row_elements = length * geometry.iterations;
  // A short row gets few lanes, but enough for their loads to fill the memory's sectors.
  geometry.lane_bits = std::clamp(floor_log2(length / (4 * batch)), std::min(floor_log2(length), 3), block_bits);
  geometry.team_bits = std::clamp(floor_log2(row_elements / min_elements_per_thread), geometry.lane_bits,
                                  std::min(geometry.lane_bits + ceil_log2(geometry.iterations), block_bits));
  const std::int64_t teams = divide_rounding_up(row_elements, elements_per_thread << geometry.team_bits);
  const std::int64_t groups = std::int64_t{1} << (geometry.team_bits - geometry.lane_bits);
  const std::int64_t rounds = divide_rounding_up(geometry.iterations, groups);
  geometry.parts = even_parts(rounds, teams);

  const std::int64_t pass = batch << geometry.lane_bits;  // The elements of one pass of the unrolled loop.
  const std::int64_t segment_length = divide_rounding_up(length, divide_rounding_up(teams, rounds));
  geometry.segment_length = std::min(divide_rounding_up(segment_length, pass) * pass, max_segment_length);
  geometry.segments = divide_rounding_up(length, geometry.segment_length);
}

void plan_columns(const KernelVariant& variant, std::int64_t length, std::int64_t elements_per_thread,
                  Geometry& geometry) {
  geometry.lane_bits = std::min(ceil_log2(length / variant.width), warp_bits);
  const int group_bits = std::min(floor_log2(geometry.iterations / 8), block_bits - geometry.lane_bits);
  geometry.team_bits = geometry.lane_bits + group_bits;
  geometry.segment_length = std::int64_t{variant.width} << geometry.lane_bits;
  geometry.segments = divide_rounding_up(length, geometry.segment_length);
  const std::int64_t per_thread = std::max(elements_per_thread / variant.width, min_iterations_per_column_thread);
  geometry.parts = divide_rounding_up(geometry.iterations, per_thread << group_bits);
}

void plan_tiles(const KernelVariant& variant, const Shape& shape, Geometry& geometry) {
  geometry.team_bits = block_bits;
  geometry.lane_bits = warp_bits;
  (variant.keeps_cross ? geometry.segments : geometry.iterations) *=
      divide_rounding_up(shape[shape.size() - 2], tile_side);
  (variant.keeps_inner ? geometry.segments : geometry.iterations) *= divide_rounding_up(shape.back(), tile_side);
  const std::int64_t tiles = geometry.rows * geometry.segments * geometry.iterations;
  constexpr std::int64_t min_tiles_per_block = min_elements_per_thread * block_threads / (tile_side * tile_side);
  geometry.parts = divide_rounding_up(geometry.iterations, std::max(tiles / target_blocks, min_tiles_per_block));
}

}  // namespace

LaunchPlan plan_launch(const KernelVariant& variant, const Shape& shape) {
  Geometry geometry;
  for (int axis = 0; axis < variant.kept_axes + variant.looped_axes; ++axis)
    (axis < variant.kept_axes ? geometry.rows : geometry.iterations) *= shape[axis];
  const std::int64_t elements_per_thread =
      std::max(divide_rounding_up(element_count(shape), target_blocks * block_threads), min_elements_per_thread);
  if (variant.loop == Loop::rows) plan_rows(variant, shape.back(), elements_per_thread, geometry);
  if (variant.loop == Loop::columns) plan_columns(variant, shape.back(), elements_per_thread, geometry);
  if (variant.loop == Loop::tiles) plan_tiles(variant, shape, geometry);

  const std::int64_t teams = geometry.rows * geometry.parts * geometry.segments;
  return {.geometry = geometry,
          .blocks = divide_rounding_up(teams << geometry.team_bits, block_threads),
          .state_count = geometry.rows * (variant.keeps_cross ? shape[shape.size() - 2] : 1) *
                         (variant.keeps_inner ? shape.back() : 1),
          .copies = geometry.parts * (variant.loop == Loop::rows ? geometry.segments : 1)};
}

int merge_state_bits(std::int64_t copies) { return block_bits - std::min(ceil_log2(copies / 4), block_bits); }

}  // namespace weft::detail::arrays::cuda
