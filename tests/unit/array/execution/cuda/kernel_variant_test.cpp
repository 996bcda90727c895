// Tests which GPU kernel a region gets, and how the kernel is launched. tests/e2e/array/cuda/ runs the kernels.

#include <random>

#include "array/execution/cuda/launch_plan.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail::arrays;
using namespace weft::detail::arrays::cuda;

namespace {

/// The variant for a program that only loads leaves of type `dtype`.
KernelVariant variant_for(Region& region, Reduction reduction, DType dtype = DType::float64) {
  FusedProgram program{.steps = {{Op::load, dtype, dtype}}};
  program.leaves.resize(region.leaves.size(), {Leaf::Kind::blocks, dtype});
  return choose_variant(program, reduction, region);
}

}  // namespace

TEST_CASE("aligned operands move 16 bytes at a time, and others one element") {
  Region region{{10, 100}, {{0, {100, 1}}, {1, {100, 1}}, {0, {101, 1}}, {0, {1, 0}}, {0, {200, 2}}}, {0, {100, 1}}};
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const KernelVariant variant = variant_for(region, Reduction::none, dtype);
  CHECK(variant.width * size_of(dtype) == 16);
  CHECK(variant.operands == std::vector{Access::vector, Access::contiguous, Access::contiguous, Access::broadcast,
                                        Access::strided, Access::vector});
}

TEST_CASE("a reduction reads a transposed array in the order of its memory") {
  Region whole{{100, 50}, {{0, {1, 100}}}, {0, {0, 0}}};
  CHECK(variant_for(whole, Reduction::sum).loop == Loop::rows);
  CHECK(whole.shape == Shape{5000});

  Region by_rows{{100, 50}, {{0, {1, 100}}}, {0, {1, 0}}};
  CHECK(variant_for(by_rows, Reduction::sum).loop == Loop::columns);
  CHECK(by_rows.leaves[0].strides == Shape{100, 1});
}

TEST_CASE("operands that lie crosswise are read in tiles") {
  Region region{{64, 3, 64}, {{0, {192, 64, 1}}, {0, {1, 64, 192}}}, {0, {192, 64, 1}}};
  const KernelVariant variant = variant_for(region, Reduction::none);
  CHECK(variant.loop == Loop::tiles);
  CHECK(variant.operands == std::vector{Access::contiguous, Access::transposed, Access::contiguous});
  CHECK(region.shape == Shape{3, 64, 64});
}

TEST_CASE("a launch of any size fills a GPU, fits its grid, and leaves few states") {
  std::mt19937_64 random{1};
  const auto up_to = [&](int bits) {
    return static_cast<std::int64_t>(1 + random() % (std::uint64_t{1} << random() % (bits + 1)));
  };
  for (int iteration = 0; iteration < 20'000; ++iteration) {
    const auto loop = static_cast<Loop>(iteration % 3);
    const KernelVariant variant{.loop = loop,
                                .kept_axes = 1,
                                .looped_axes = 1,
                                .keeps_cross = loop == Loop::tiles && iteration % 2 == 0,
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
    REQUIRE(plan.blocks >= std::min<std::int64_t>(element_count(shape) / 65'536, 2000));
    REQUIRE((plan.copies == 1 || plan.copies * plan.state_count <= element_count(shape) / 16));
    if (loop == Loop::tiles) continue;
    REQUIRE(geometry.segment_length % variant.width == 0);
    REQUIRE(geometry.segment_length <= 1 << 30);
    REQUIRE((geometry.segments - 1) * geometry.segment_length < shape.back());
    REQUIRE(geometry.segments * geometry.segment_length >= shape.back());
  }
}
