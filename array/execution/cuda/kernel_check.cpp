#include "array/execution/cuda/kernel_check.hpp"

#include <fmt/core.h>

#include <map>

#include "array/base/block_bytes.hpp"
#include "array/execution/common/reduction_states.hpp"
#include "array/execution/cuda/interpreter.hpp"

namespace weft::detail::arrays::cuda {
namespace {

/// Leaves start this many elements apart in their buffer, which keeps vectors aligned.
constexpr std::int64_t leaf_spacing = 4;

Shape test_shape(const KernelVariant& variant) {
  Shape shape = repeated(variant.rank(), 2);
  const bool loops = variant.looped_axes > 0;
  if (loops) shape[variant.kept_axes] = variant.loop == Loop::columns ? 300 : variant.loop == Loop::rows ? 9 : 3;
  if (variant.loop == Loop::tiles) shape[shape.size() - 2] = 75;
  shape.back() = variant.loop != Loop::rows ? 68 : loops ? 1100 : 9004;
  return shape;
}

Shape test_strides(Access access, Shape shape) {
  const std::size_t inner = shape.size() - 1;
  if (access == Access::transposed) std::swap(shape[inner - 1], shape[inner]);
  Shape strides = strides_of(shape);
  if (access == Access::transposed) std::swap(strides[inner - 1], strides[inner]);
  if (access == Access::broadcast) strides[inner] = 0;
  if (access == Access::strided) {
    for (std::int64_t& stride : strides) stride *= 2;
  }
  return strides;
}

/// Makes test data. Floats lie between `lowest` and `lowest + 1`. Integers are small, and of both signs.
DeviceBytes test_elements(DType dtype, std::int64_t count, double lowest) {
  Block block{dtype, {count}};
  with_type(dtype, [&]<class T>(T) {
    auto* const elements = reinterpret_cast<T*>(writable_bytes_of(block));
    for (std::int64_t i = 0; i < count; ++i) {
      const double uniform = philox::uniform(i, 0);
      elements[i] = converted<T>(std::is_floating_point_v<T> ? lowest + uniform
                                                             : std::floor(uniform * (sizeof(T) == 1 ? 2 : 24) - 1));
    }
  });
  return {bytes_of(block), count * size_of(dtype)};
}

/// Replaces the program's constants with ones that differ from each other and are neither 0 nor 1. A user's loop over
/// `x + i` starts with 0, for which a wrong operation would go unnoticed, and the same kernel then serves every other
/// `i`.
FusedProgram with_test_constants(FusedProgram program) {
  int count = 0;
  for (Step& step : program.steps) {
    if (step.op != Op::constant) continue;
    const int small_integer = 2 + count++ % 11;
    step.word = with_type(step.type, [&]<class T>(T) {
      return word_of(converted<T>(std::is_floating_point_v<T> ? 0.2 + small_integer / 17.0 : small_integer));
    });
  }
  return program;
}

/// A region with the variant's kinds of access, and the buffers that the region reads.
struct TestInput {
  TestInput(const FusedProgram& program, Reduction reduction, const KernelVariant& variant, double lowest)
      : region{.shape = test_shape(variant)} {
    const std::int64_t buffer_length = 2 * element_count(region.shape) + leaf_spacing * std::ssize(program.leaves);
    for (std::size_t i = 0; i < program.leaves.size(); ++i) {
      const Access access = variant.operands[i];
      OperandLayout& layout = region.leaves.emplace_back(
          OperandLayout{leaf_spacing * i + (access == Access::vector ? 0 : 1), test_strides(access, region.shape)});
      if (access == Access::position) continue;
      DeviceBytes& buffer = buffers[program.leaves[i].dtype];
      if (buffer.size() == 0) buffer = test_elements(program.leaves[i].dtype, buffer_length, lowest);
      layout.device_data = buffer.for_writing();
    }
    const std::size_t inner = region.shape.size() - 1;
    std::int64_t stride = 1;
    region.result.strides = repeated(region.shape.size(), 0);
    for (std::size_t axis = inner + 1; axis-- > 0;) {
      const bool is_kept = reduction == Reduction::none || std::cmp_less(axis, variant.kept_axes) ||
                           (axis == inner && variant.keeps_inner) || (axis + 1 == inner && variant.keeps_cross);
      if (is_kept) region.result.strides[axis] = std::exchange(stride, stride * region.shape[axis]);
    }
    result_count = stride;
  }

  Region region;
  std::int64_t result_count = 0;
  std::map<DType, DeviceBytes> buffers;
};

Block run_on_input(Launcher& launcher, TestInput& input, Reduction reduction, DType dtype) {
  if (reduction != Reduction::none) {
    Block states = empty_states(reduction, input.result_count);
    const DeviceBytes on_device = launcher.reduce(input.region);
    on_device.copy_to(writable_bytes_of(states), on_device.size());
    return finalize_states(reduction, states, {dtype, {input.result_count}});
  }
  // The result is filled with a pattern first. Otherwise an element that the kernel skips could still hold the right
  // value from the previous run.
  Block result{dtype, {input.result_count}};
  const std::size_t bytes = result.size() * size_of(dtype);
  std::memset(writable_bytes_of(result), 0x55, bytes);
  DeviceBytes on_device{bytes_of(result), bytes};
  input.region.result.device_data = on_device.for_writing();
  launcher.write(input.region);
  on_device.copy_to(writable_bytes_of(result), bytes);
  return result;
}

/// The relative difference that is allowed. The kernel and the interpreter add in different orders, and their math
/// functions may come from different versions of CUDA.
double tolerance_for(const FusedProgram& program, Reduction reduction) {
  const bool rounds = reduction == Reduction::sum || reduction == Reduction::moments ||
                      reduction == Reduction::nan_sum || reduction == Reduction::nan_mean ||
                      reduction == Reduction::nan_moments;
  double tolerance = rounds ? 1e-11 : 0;
  for (const Step& step : program.steps) {
    const bool is_inexact =
        step.op > Op::sqrt && (step.op <= Op::hypot || step.op == Op::power) && step.op != Op::divide;
    if (is_inexact) tolerance = std::max(tolerance, step.type == DType::float32 ? 1e-4 : 1e-11);
  }
  // A later conversion to float32 can turn a difference in the last digit into a much larger one.
  const bool narrows = std::ranges::count(program.steps, DType::float32, &Step::result) != 0;
  return tolerance != 0 && narrows ? std::max(tolerance, 1e-6) : tolerance;
}

template <class T>
bool agree(T actual, T expected, double tolerance) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isfinite(expected)) return std::abs(actual - expected) <= tolerance * (1 + std::abs(expected));
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  } else {
    return actual == expected;
  }
}

std::string difference_on_input(const FusedProgram& program, Reduction reduction, const KernelVariant& variant,
                                const KernelModule& code, double lowest) {
  const DType dtype = program.steps.back().result;
  TestInput input{program, reduction, variant, lowest};
  Interpreter interpreter{program, reduction};
  CompiledKernel compiled{program, reduction, variant, code};
  const Block expected = run_on_input(interpreter, input, reduction, dtype),
              actual = run_on_input(compiled, input, reduction, dtype);
  const double tolerance = tolerance_for(program, reduction);
  return with_type(dtype, [&]<class T>(T) -> std::string {
    const auto* const wanted = reinterpret_cast<const T*>(bytes_of(expected));
    const auto* const got = reinterpret_cast<const T*>(bytes_of(actual));
    for (std::int64_t i = 0; i < input.result_count; ++i) {
      if (!agree(got[i], wanted[i], tolerance)) return fmt::format("element {} is {} and not {}", i, got[i], wanted[i]);
    }
    return {};
  });
}

}  // namespace

// The inputs come from [0, 1) and then from [1, 2). Every function is defined on one of these ranges, so at least one
// run compares something other than NaN.
std::string check_against_interpreter(const FusedProgram& program, Reduction reduction, const KernelVariant& variant,
                                      const KernelModule& code) {
  const FusedProgram test_program = with_test_constants(program);
  const std::string difference = difference_on_input(test_program, reduction, variant, code, 0);
  return difference.empty() ? difference_on_input(test_program, reduction, variant, code, 1) : difference;
}

}  // namespace weft::detail::arrays::cuda
