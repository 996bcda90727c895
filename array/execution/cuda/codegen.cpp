#include "array/execution/cuda/codegen.hpp"

#include <fmt/core.h>

#include <array>

#include "common/base/ids.hpp"

namespace weft::detail::arrays::cuda {
namespace {

// Each list is in the order of its enum.
constexpr std::array type_names{"BoolByte", "std::int32_t", "std::int64_t", "float", "double"};
constexpr std::array access_names{"vector", "contiguous", "broadcast", "strided", "transposed", "position"};
constexpr std::array loop_names{"rows", "columns", "tiles"};
constexpr std::array state_names{"NoState",
                                 "Sum",
                                 "ExactReduction<Op::minimum, double>",
                                 "ExactReduction<Op::maximum, double>",
                                 "Moments",
                                 "ExactReduction<Op::add, std::int64_t>",
                                 "ExactReduction<Op::minimum, std::int64_t>",
                                 "ExactReduction<Op::maximum, std::int64_t>",
                                 "ArgExtreme<Op::minimum, std::int64_t>",
                                 "ArgExtreme<Op::maximum, std::int64_t>",
                                 "ArgExtreme<Op::minimum, double>",
                                 "ArgExtreme<Op::maximum, double>",
                                 "SkipNan<Sum>",
                                 "SkipNan<Sum>",
                                 "SkipNan<ExactReduction<Op::minimum, double>>",
                                 "SkipNan<ExactReduction<Op::maximum, double>>",
                                 "SkipNan<Moments>"};
#define WEFT_OP_TEXT(name) #name,
constexpr std::array arithmetic_names{WEFT_ARITHMETIC_OPS(WEFT_OP_TEXT)};
#undef WEFT_OP_TEXT

const char* type_name(DType dtype) { return type_names.at(number(dtype)); }

bool takes_constant(const Step& step) { return step.op == Op::constant || step.op == Op::random; }

/// Writes the body of the kernel's `evaluate`. Each step gets a variable of its own, named after the step's number.
std::string statements_of(const FusedProgram& program, Reduction reduction, bool inlines_functions) {
  std::string text;
  std::vector<std::size_t> step_in_register(program.registers);
  std::size_t constant = 0;
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    const char* const type = type_name(step.result);
    const std::size_t x = step_in_register[step.x], y = step_in_register[step.y], z = step_in_register[step.z];
    std::string value;
    if (step.op == Op::constant)
      value = fmt::format("value_of<{}>(constants[{}])", type, constant);
    else if (step.op == Op::random)
      value = fmt::format("{}(leaves[{}], value_of<std::uint32_t>(constants[{}]))",
                          inlines_functions ? "philox::uniform" : "call_uniform", step.word, constant);
    else if (step.op == Op::load || step.op == Op::index)
      value = fmt::format("value_of<{}>(leaves[{}])", type, step.word);
    else if (step.op == Op::cast)
      value = fmt::format("converted<{}>(v{})", type, x);
    else if (step.op == Op::where)
      value = fmt::format("v{} != 0 ? v{} : v{}", x, y, z);
    else
      value = fmt::format("{}<Op::{}>(v{}, v{})", inlines_functions || !is_long_operation(step.op) ? "apply" : "call",
                          arithmetic_names.at(number(step.op) - number(Op::negative)), x, y);
    text += fmt::format("    const {} v{} = {};\n", type, i, value);
    constant += takes_constant(step) ? 1 : 0;
    step_in_register[step.out] = i;
  }
  const std::size_t last = program.steps.size() - 1;
  if (!takes_positions(reduction)) return text + fmt::format("    return v{};", last);
  return text + fmt::format("    return {{v{}, value_of<std::int64_t>(leaves[leaf_count - 1])}};", last);
}

std::string operand_type(const KernelVariant& variant, std::size_t index, DType dtype) {
  return fmt::format("Operand<{}, {}, Access::{}>", index, type_name(dtype),
                     access_names.at(number(variant.operands[index])));
}

constexpr const char* main_template = R"(#include "array/execution/cuda/device/{loop}.cuh"
#include "array/execution/cuda/device/calls.cuh"

using namespace weft::detail::arrays;
using namespace weft::detail::arrays::cuda;

struct Kernel {{
  static constexpr int rank = {rank}, kept_axes = {kept_axes}, looped_axes = {looped_axes};
  static constexpr bool keeps_cross = {keeps_cross}, keeps_inner = {keeps_inner};
  static constexpr int leaf_count = {leaf_count}, width = {width}, unroll = {unroll};
  using Parameters = Arguments<rank, leaf_count + 1, {constant_count}>;
  using Leaves = LeafList<{leaves}>;
  using Output = {output};
  using Result = {result};
  using State = {state};

  __device__ __forceinline__ static Result evaluate(const Word* leaves, const Word* constants) {{
{statements}
  }}
}};

extern "C" __global__ void __launch_bounds__({bounds}) {name}(const Kernel::Parameters arguments) {{
  run_{loop}<Kernel>(arguments);
}}
)";

constexpr const char* merge_template = R"(
extern "C" __global__ void __launch_bounds__(block_threads) {}(const MergeArguments arguments) {{
  merge_partial_states<Kernel::State>(arguments);
}}
)";

}  // namespace

std::string generate_source(const FusedProgram& program, Reduction reduction, const KernelVariant& variant) {
  const std::size_t leaf_count = program.leaves.size();
  const DType result = program.steps.back().result;
  const std::string result_type =
      takes_positions(reduction) ? fmt::format("Positioned<{}>", type_name(result)) : type_name(result);
  std::string leaves;
  for (std::size_t i = 0; i < leaf_count; ++i)
    leaves += (i == 0 ? "" : ", ") + operand_type(variant, i, program.leaves[i].dtype);
  // By default the compiler saves registers by delaying the loads of an unrolled loop, or by spilling. Asking for two
  // blocks on each multiprocessor lets it use 128 registers.
  const char* const bounds = variant.unroll > 1 ? "block_threads, 2" : "block_threads";
  std::string source =
      fmt::format(main_template, fmt::arg("name", main_kernel_name), fmt::arg("bounds", bounds),
                  fmt::arg("loop", loop_names.at(number(variant.loop))), fmt::arg("rank", variant.rank()),
                  fmt::arg("kept_axes", variant.kept_axes), fmt::arg("looped_axes", variant.looped_axes),
                  fmt::arg("keeps_cross", variant.keeps_cross), fmt::arg("keeps_inner", variant.keeps_inner),
                  fmt::arg("leaf_count", leaf_count), fmt::arg("width", variant.width),
                  fmt::arg("unroll", variant.unroll), fmt::arg("constant_count", constants_of(program).size()),
                  fmt::arg("leaves", leaves), fmt::arg("output", operand_type(variant, leaf_count, result)),
                  fmt::arg("result", result_type), fmt::arg("state", state_names.at(number(reduction))),
                  fmt::arg("statements", statements_of(program, reduction, variant.inlines_functions)));
  if (reduction != Reduction::none) source += fmt::format(merge_template, merge_kernel_name);
  return source;
}

std::vector<std::uint64_t> constants_of(const FusedProgram& program) {
  std::vector<std::uint64_t> constants;
  for (const Step& step : program.steps) {
    if (takes_constant(step)) constants.push_back(step.op == Op::random ? program.leaves[step.word].key : step.word);
  }
  if (constants.empty()) constants.push_back(0);  // A C++ array cannot be empty.
  return constants;
}

}  // namespace weft::detail::arrays::cuda
