#include "array/cuda/interpreter.hpp"

#include "array/cuda/interpreter_image.hpp"
#include "array/states.hpp"
#include "worker/gpu/module.hpp"
#include "worker/gpu_tasks/gpu_task.hpp"

namespace weft::detail::arrays::cuda {
namespace {

constexpr std::int64_t block_threads = 128;
constexpr std::int64_t warp = 32;
/// About as many as the largest GPUs hold at once.
constexpr std::int64_t wanted_threads = std::int64_t{1} << 18;
/// A thread divides in order to find its first element, which these pay for.
constexpr std::int64_t min_elements_per_thread = 16;
constexpr std::int64_t merge_fan_in = 128;

template <class Parameter>
void launch(const char* name, std::int64_t threads, const Parameter& parameter) {
  static const auto* const module = new gpu::Module{interpreter::image()};  // A process has one context, for good.
  const std::int64_t blocks = divide_rounding_up(std::min(threads, 16 * wanted_threads), block_threads);
  const GpuTask& task = *GpuTask::current();
  task.enqueue([&] { gpu::launch(module->kernel(name), blocks, block_threads, task.stream(), &parameter); });
}

interpreter::Place place_of(const Walk& walk, const std::vector<std::size_t>& axes) {
  interpreter::Place place{.data = walk.on_gpu, .first = walk.first};
  for (std::size_t i = 0; i < axes.size(); ++i) place.strides[i] = walk.strides[axes[i]];
  return place;
}

}  // namespace

void Interpreter::write(const Piece& piece) {
  const interpreter::Job job = job_for(piece);
  launch("weft_array_fused", job.lanes, job);
}

DeviceBytes Interpreter::fold(const Piece& piece) {
  interpreter::Job job = job_for(piece);
  const std::size_t width = state_size(fold_);
  DeviceBytes states{job.rows * job.lanes * width};
  job.result.data = states.for_writing();
  launch("weft_array_fused", job.rows * job.lanes, job);
  for (std::int64_t left = job.lanes; left > 1;) {
    const std::int64_t groups = divide_rounding_up(left, merge_fan_in);
    DeviceBytes merged{job.rows * groups * width};
    launch("weft_array_merge", job.rows * groups,
           interpreter::Merging{states.for_reading(), merged.for_writing(), fold_, job.rows, left, groups});
    states = std::move(merged);
    left = groups;
  }
  return states;
}

interpreter::Job Interpreter::job_for(const Piece& piece) {
  if (steps_.size() == 0) steps_ = DeviceBytes{program_.steps.data(), program_.steps.size() * sizeof(Step)};
  interpreter::Job job{.steps = static_cast<const Step*>(steps_.for_reading()),
                       .step_count = static_cast<std::uint32_t>(program_.steps.size()),
                       .fold = fold_};
  const auto is_along_row = [&](std::size_t axis) { return fold_ == Fold::none || piece.result.strides[axis] == 0; };
  std::vector<std::size_t> axes;  // The piece's, in the job's order.
  std::ranges::fill(job.shape, 1);
  for (const bool along_row : {false, true}) {
    for (std::size_t axis = 0; axis < piece.shape.size(); ++axis) {
      if (is_along_row(axis) != along_row) continue;
      job.shape[axes.size()] = piece.shape[axis];
      (along_row ? job.length : job.rows) *= piece.shape[axis];
      axes.push_back(axis);
    }
  }
  job.lanes_are_neighbours = is_along_row(piece.shape.size() - 1);
  job.lanes =
      std::min(divide_rounding_up(wanted_threads, job.rows), divide_rounding_up(job.length, min_elements_per_thread));
  if (job.lanes_are_neighbours && job.length >= warp) job.lanes = divide_rounding_up(job.lanes, warp) * warp;

  std::vector<interpreter::Place> leaves;
  for (std::size_t i = 0; i < piece.leaves.size(); ++i)
    leaves.emplace_back(place_of(piece.leaves[i], axes)).key = program_.leaves[i].key;
  leaves_ = DeviceBytes{leaves.data(), leaves.size() * sizeof(interpreter::Place)};
  job.leaves = static_cast<const interpreter::Place*>(leaves_.for_reading());
  job.result = place_of(piece.result, axes);
  return job;
}

}  // namespace weft::detail::arrays::cuda
