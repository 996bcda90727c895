#include "array/execution/cuda/compiled_kernel.hpp"

#include <cstring>

#include "array/execution/common/reduction_states.hpp"
#include "array/execution/cuda/codegen.hpp"
#include "array/execution/cuda/launch_plan.hpp"
#include "worker/gpu_tasks/gpu_task.hpp"

namespace weft::detail::arrays::cuda {
namespace {

/// The size of kernel parameters that every GPU and driver accepts.
constexpr std::size_t max_parameter_bytes = 4096;
constexpr std::size_t geometry_words = sizeof(Geometry) / sizeof(std::uint64_t);

// `arguments_for` relies on this layout.
static_assert(sizeof(Arguments<2, 3, 5>) == (geometry_words + 2 + 3 * (2 + 2) + 5) * sizeof(std::uint64_t));

}  // namespace

KernelModule::KernelModule(std::unique_ptr<gpu::Module> loaded, Reduction reduction)
    : module{std::move(loaded)},
      main{module->kernel(main_kernel_name)},
      merge{reduction == Reduction::none ? nullptr : module->kernel(merge_kernel_name)} {}

bool CompiledKernel::parameters_fit(const FusedProgram& program, const KernelVariant& variant) {
  const std::size_t rank = variant.rank();
  const std::size_t words = geometry_words + rank + variant.operands.size() * (2 + rank) + constants_of(program).size();
  return words * sizeof(std::uint64_t) <= max_parameter_bytes;
}

std::vector<std::uint64_t> CompiledKernel::arguments_for(const Region& region, const Geometry& geometry,
                                                         void* output) const {
  std::vector<std::uint64_t> words(geometry_words);
  std::memcpy(words.data(), &geometry, sizeof geometry);
  const auto append = [&](const auto& numbers) { words.insert(words.end(), numbers.begin(), numbers.end()); };
  const auto append_operand = [&](void* data, const OperandLayout& layout) {
    words.insert(words.end(), {reinterpret_cast<std::uintptr_t>(data), layout.first});
    append(layout.strides);
  };
  append(region.shape);
  for (const OperandLayout& leaf : region.leaves) append_operand(leaf.device_data, leaf);
  append_operand(output, region.result);
  append(constants_of(program_));
  return words;
}

void CompiledKernel::write(const Region& region) {
  const LaunchPlan plan = plan_launch(variant_, region.shape);
  const std::vector<std::uint64_t> arguments = arguments_for(region, plan.geometry, region.result.device_data);
  const gpu_tasks::GpuTask& task = *gpu_tasks::GpuTask::current();
  task.enqueue([&] { gpu::launch(code_.main, plan.blocks, block_threads, task.stream(), arguments.data()); });
}

DeviceBytes CompiledKernel::reduce(const Region& region) {
  const LaunchPlan plan = plan_launch(variant_, region.shape);
  const bool merges = plan.copies > 1;
  DeviceBytes states{plan.state_count * state_size(reduction_)};
  DeviceBytes partial_states{merges ? plan.copies * states.size() : 0};
  const std::vector<std::uint64_t> arguments =
      arguments_for(region, plan.geometry, (merges ? partial_states : states).for_writing());
  const MergeArguments merge{partial_states.for_reading(), states.for_writing(), plan.state_count, plan.copies,
                             merge_state_bits(plan.copies)};
  const std::int64_t merge_blocks = divide_rounding_up(merge.count, std::int64_t{1} << merge.state_bits);
  const gpu_tasks::GpuTask& task = *gpu_tasks::GpuTask::current();
  task.enqueue([&] {
    gpu::launch(code_.main, plan.blocks, block_threads, task.stream(), arguments.data());
    if (merges) gpu::launch(code_.merge, merge_blocks, block_threads, task.stream(), &merge);
  });
  return states;
}

}  // namespace weft::detail::arrays::cuda
