// Which GPU kernel a piece gets, and how it is launched. tests/e2e/array/cuda/ runs the kernels.

#include <random>

#include "array/cuda/geometry.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail::arrays;
using namespace weft::detail::arrays::cuda;

namespace {

/// Of a program that loads each leaf.
Variant variant_for(Piece& piece, Fold fold, DType dtype = DType::float64) {
  Program program{.steps = {{Op::load, dtype, dtype}}};
  program.leaves.resize(piece.leaves.size(), {Leaf::Kind::blocks, dtype});
  return choose_variant(program, fold, piece);
}

}  // namespace

TEST_CASE("aligned operands move 16 bytes at a time, and others one element") {
  Piece piece{{10, 100}, {{0, {100, 1}}, {1, {100, 1}}, {0, {101, 1}}, {0, {1, 0}}, {0, {200, 2}}}, {0, {100, 1}}};
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const Variant variant = variant_for(piece, Fold::none, dtype);
  CHECK(variant.width * size_of(dtype) == 16);
  CHECK(variant.operands == std::vector{Access::vector, Access::contiguous, Access::contiguous, Access::broadcast,
                                        Access::strided, Access::vector});
}

TEST_CASE("a reduction reads a transposed array in the order of its memory") {
  Piece whole{{100, 50}, {{0, {1, 100}}}, {0, {0, 0}}};
  CHECK(variant_for(whole, Fold::sum).loop == Loop::rows);
  CHECK(whole.shape == Shape{5000});

  Piece by_rows{{100, 50}, {{0, {1, 100}}}, {0, {1, 0}}};
  CHECK(variant_for(by_rows, Fold::sum).loop == Loop::columns);
  CHECK(by_rows.leaves[0].strides == Shape{100, 1});
}

TEST_CASE("operands that lie crosswise are read in tiles") {
  Piece piece{{64, 3, 64}, {{0, {192, 64, 1}}, {0, {1, 64, 192}}}, {0, {192, 64, 1}}};
  const Variant variant = variant_for(piece, Fold::none);
  CHECK(variant.loop == Loop::tiles);
  CHECK(variant.operands == std::vector{Access::contiguous, Access::transposed, Access::contiguous});
  CHECK(piece.shape == Shape{3, 64, 64});
}

TEST_CASE("a launch of any size fills a GPU, fits its grid, and leaves few states") {
  std::mt19937_64 random{1};
  const auto up_to = [&](int bits) {
    return static_cast<std::int64_t>(1 + random() % (std::uint64_t{1} << random() % (bits + 1)));
  };
  for (int turn = 0; turn < 20'000; ++turn) {
    const auto loop = static_cast<Loop>(turn % 3);
    const Variant variant{.loop = loop,
                          .kept_axes = 1,
                          .looped_axes = 1,
                          .keeps_cross = loop == Loop::tiles && turn % 2 == 0,
                          .keeps_inner = loop == Loop::columns,
                          .width = loop == Loop::tiles ? 1 : 2,
                          .unroll = 4};
    Shape shape{up_to(10), up_to(22), 2 * up_to(loop == Loop::rows ? 26 : 12)};
    if (loop == Loop::tiles) shape = {shape[0], shape[1], 16 + up_to(12), 16 + shape[2]};
    const LaunchPlan plan = plan_launch(variant, shape);
    const Geometry& geometry = plan.geometry;
    CAPTURE(loop, shape);
    REQUIRE((0 <= geometry.lane_bits && geometry.lane_bits <= geometry.team_bits && geometry.team_bits <= block_bits));
    REQUIRE(plan.blocks <= INT32_MAX);
    REQUIRE(plan.blocks >= std::min<std::int64_t>(count_of(shape) / 65'536, 2000));
    REQUIRE((plan.copies == 1 || plan.copies * plan.state_count <= count_of(shape) / 16));
    if (loop == Loop::tiles) continue;
    REQUIRE(geometry.segment_length % variant.width == 0);
    REQUIRE(geometry.segment_length <= 1 << 30);
    REQUIRE((geometry.segments - 1) * geometry.segment_length < shape.back());
    REQUIRE(geometry.segments * geometry.segment_length >= shape.back());
  }
}
