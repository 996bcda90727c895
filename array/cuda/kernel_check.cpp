#include "array/cuda/kernel_check.hpp"

#include <fmt/core.h>

#include <map>

#include "array/block_bytes.hpp"
#include "array/cuda/interpreter.hpp"
#include "array/states.hpp"

namespace weft::detail::arrays::cuda {
namespace {

/// Leaves start this many elements apart in their buffer, which keeps vectors aligned.
constexpr std::int64_t leaf_spacing = 4;

Shape trial_shape(const Variant& variant) {
  Shape shape = repeated(variant.rank(), 2);
  const bool loops = variant.looped_axes > 0;
  if (loops) shape[variant.kept_axes] = variant.loop == Loop::columns ? 300 : variant.loop == Loop::rows ? 9 : 3;
  if (variant.loop == Loop::tiles) shape[shape.size() - 2] = 75;
  shape.back() = variant.loop != Loop::rows ? 68 : loops ? 1100 : 9004;
  return shape;
}

Shape trial_strides(Access access, Shape shape) {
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

/// Floats lie between `lowest` and 1 more. Integers are small, and of both signs.
DeviceBytes trial_elements(DType dtype, std::int64_t count, double lowest) {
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

/// The program with constants that differ from each other, and are neither 0 nor 1. A loop over `x + i` starts with the
/// one constant for which a wrong operation would go unnoticed, and the kernel then serves all the others.
Program with_trial_constants(Program program) {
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

/// A piece with the variant's kinds of access, and the buffers that it reads.
struct Trial {
  Trial(const Program& program, Fold fold, const Variant& variant, double lowest)
      : piece{.shape = trial_shape(variant)} {
    const std::int64_t buffer_length = 2 * count_of(piece.shape) + leaf_spacing * std::ssize(program.leaves);
    for (std::size_t i = 0; i < program.leaves.size(); ++i) {
      const Access access = variant.operands[i];
      Walk& walk = piece.leaves.emplace_back(
          Walk{leaf_spacing * i + (access == Access::vector ? 0 : 1), trial_strides(access, piece.shape)});
      if (access == Access::position) continue;
      DeviceBytes& buffer = buffers[program.leaves[i].dtype];
      if (buffer.size() == 0) buffer = trial_elements(program.leaves[i].dtype, buffer_length, lowest);
      walk.on_gpu = buffer.for_writing();
    }
    const std::size_t inner = piece.shape.size() - 1;
    std::int64_t stride = 1;
    piece.result.strides = repeated(piece.shape.size(), 0);
    for (std::size_t axis = inner + 1; axis-- > 0;) {
      const bool is_kept = fold == Fold::none || std::cmp_less(axis, variant.kept_axes) ||
                           (axis == inner && variant.keeps_inner) || (axis + 1 == inner && variant.keeps_cross);
      if (is_kept) piece.result.strides[axis] = std::exchange(stride, stride * piece.shape[axis]);
    }
    result_count = stride;
  }

  Piece piece;
  std::int64_t result_count = 0;
  std::map<DType, DeviceBytes> buffers;
};

Block run_trial(Launcher& launcher, Trial& trial, Fold fold, DType dtype) {
  if (fold != Fold::none) {
    Block states = empty_states(fold, trial.result_count);
    const DeviceBytes on_gpu = launcher.fold(trial.piece);
    on_gpu.copy_to(writable_bytes_of(states), on_gpu.size());
    return ended(fold, states, {dtype, {trial.result_count}});
  }
  // Filled first, or an element that the kernel skips could hold the right value from the run before.
  Block result{dtype, {trial.result_count}};
  const std::size_t bytes = result.size() * size_of(dtype);
  std::memset(writable_bytes_of(result), 0x55, bytes);
  DeviceBytes on_gpu{bytes_of(result), bytes};
  trial.piece.result.on_gpu = on_gpu.for_writing();
  launcher.write(trial.piece);
  on_gpu.copy_to(writable_bytes_of(result), bytes);
  return result;
}

/// The two add in different orders, and their maths functions may come from different versions of CUDA.
double tolerance_for(const Program& program, Fold fold) {
  double tolerance = fold == Fold::sum || fold == Fold::moments ? 1e-11 : 0;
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

std::string difference_in_trial(const Program& program, Fold fold, const Variant& variant, const KernelModule& code,
                                double lowest) {
  const DType dtype = program.steps.back().result;
  Trial trial{program, fold, variant, lowest};
  Interpreter interpreter{program, fold};
  CompiledKernel compiled{program, fold, variant, code};
  const Block expected = run_trial(interpreter, trial, fold, dtype), actual = run_trial(compiled, trial, fold, dtype);
  const double tolerance = tolerance_for(program, fold);
  return with_type(dtype, [&]<class T>(T) -> std::string {
    const auto* const wanted = reinterpret_cast<const T*>(bytes_of(expected));
    const auto* const got = reinterpret_cast<const T*>(bytes_of(actual));
    for (std::int64_t i = 0; i < trial.result_count; ++i) {
      if (!agree(got[i], wanted[i], tolerance)) return fmt::format("element {} is {} and not {}", i, got[i], wanted[i]);
    }
    return {};
  });
}

}  // namespace

// Between them, the two ranges reach into the domain of every function, so one gives more than NaN to compare.
std::string check_against_interpreter(const Program& program, Fold fold, const Variant& variant,
                                      const KernelModule& code) {
  const Program trial_program = with_trial_constants(program);
  const std::string difference = difference_in_trial(trial_program, fold, variant, code, 0);
  return difference.empty() ? difference_in_trial(trial_program, fold, variant, code, 1) : difference;
}

}  // namespace weft::detail::arrays::cuda
