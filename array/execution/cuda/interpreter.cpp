#include "array/execution/cuda/interpreter.hpp"

#include "array/execution/common/reduction_states.hpp"
#include "array/execution/cuda/interpreter_image.hpp"
#include "worker/gpu/driver/module.hpp"
#include "worker/gpu_tasks/gpu_task.hpp"

namespace weft::detail::arrays::cuda {
namespace {

constexpr std::int64_t block_threads = 128;
constexpr std::int64_t warp = 32;
/// About as many threads as the largest GPUs run at once.
constexpr std::int64_t target_threads = std::int64_t{1} << 18;
/// A thread needs divisions to find its first element. This many elements amortise their cost.
constexpr std::int64_t min_elements_per_thread = 16;
constexpr std::int64_t merge_fan_in = 128;

template <class Parameter>
void launch(const char* name, std::int64_t threads, const Parameter& parameter) {
  // Never unloaded, since a process keeps its one CUDA context until it exits.
  static const auto* const module = new gpu::Module{interpreter::image()};
  const std::int64_t blocks = divide_rounding_up(std::min(threads, 16 * target_threads), block_threads);
  const gpu_tasks::GpuTask& task = *gpu_tasks::GpuTask::current();
  task.enqueue([&] { gpu::launch(module->kernel(name), blocks, block_threads, task.stream(), &parameter); });
}

interpreter::Operand operand_of(const OperandLayout& layout, const std::vector<std::size_t>& axes) {
  interpreter::Operand operand{.data = layout.device_data, .first = layout.first};
  for (std::size_t i = 0; i < axes.size(); ++i) operand.strides[i] = layout.strides[axes[i]];
  return operand;
}

}  // namespace

void Interpreter::write(const Region& region) {
  const interpreter::FusedArguments arguments = arguments_for(region);
  launch("weft_array_fused", arguments.lanes, arguments);
}

DeviceBytes Interpreter::reduce(const Region& region) {
  interpreter::FusedArguments arguments = arguments_for(region);
  const std::size_t width = state_size(reduction_);
  DeviceBytes states{arguments.rows * arguments.lanes * width};
  arguments.result.data = states.for_writing();
  launch("weft_array_fused", arguments.rows * arguments.lanes, arguments);
  for (std::int64_t left = arguments.lanes; left > 1;) {
    const std::int64_t groups = divide_rounding_up(left, merge_fan_in);
    DeviceBytes merged{arguments.rows * groups * width};
    launch("weft_array_merge", arguments.rows * groups,
           interpreter::MergeArguments{states.for_reading(), merged.for_writing(), reduction_, arguments.rows, left,
                                       groups});
    states = std::move(merged);
    left = groups;
  }
  return states;
}

interpreter::FusedArguments Interpreter::arguments_for(const Region& region) {
  if (steps_.size() == 0) steps_ = DeviceBytes{program_.steps.data(), program_.steps.size() * sizeof(Step)};
  interpreter::FusedArguments arguments{.steps = static_cast<const Step*>(steps_.for_reading()),
                                        .step_count = static_cast<std::uint32_t>(program_.steps.size()),
                                        .leaf_count = static_cast<std::uint32_t>(program_.leaves.size()),
                                        .reduction = reduction_};
  const auto is_along_row = [&](std::size_t axis) {
    return reduction_ == Reduction::none || region.result.strides[axis] == 0;
  };
  std::vector<std::size_t> axes;  // The region's axes, in the order in which the kernel takes them.
  std::ranges::fill(arguments.shape, 1);
  for (const bool along_row : {false, true}) {
    for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
      if (is_along_row(axis) != along_row) continue;
      arguments.shape[axes.size()] = region.shape[axis];
      (along_row ? arguments.length : arguments.rows) *= region.shape[axis];
      axes.push_back(axis);
    }
  }
  arguments.lanes_are_neighbours = is_along_row(region.shape.size() - 1);
  arguments.lanes = std::min(divide_rounding_up(target_threads, arguments.rows),
                             divide_rounding_up(arguments.length, min_elements_per_thread));
  if (arguments.lanes_are_neighbours && arguments.length >= warp)
    arguments.lanes = divide_rounding_up(arguments.lanes, warp) * warp;

  std::vector<interpreter::Operand> leaves;
  for (std::size_t i = 0; i < region.leaves.size(); ++i)
    leaves.emplace_back(operand_of(region.leaves[i], axes)).key = program_.leaves[i].key;
  leaves_ = DeviceBytes{leaves.data(), leaves.size() * sizeof(interpreter::Operand)};
  arguments.leaves = static_cast<const interpreter::Operand*>(leaves_.for_reading());
  arguments.result = operand_of(region.result, axes);
  return arguments;
}

}  // namespace weft::detail::arrays::cuda
