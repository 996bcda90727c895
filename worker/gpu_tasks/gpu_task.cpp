#include "worker/gpu_tasks/gpu_task.hpp"

#include <algorithm>
#include <vector>

namespace weft::detail::gpu_tasks {
namespace {

thread_local GpuTask* current_task = nullptr;

/// The registered functions. The list is written before `main`, and only read afterwards.
std::vector<Target>& pipelined_functions() {
  static auto* const all = new std::vector<Target>;
  return *all;
}

}  // namespace

bool register_pipelined(const Target& function) noexcept {
  pipelined_functions().push_back(function);
  return true;
}

GpuTaskKind gpu_task_kind(const Target& function) {
  return std::ranges::count(pipelined_functions(), function) != 0 ? GpuTaskKind::pipelined : GpuTaskKind::user;
}

GpuTask::GpuTask(gpu::Device& device, gpu::Pipeline& pipeline, GpuTaskKind kind)
    : device_{device}, pipeline_{pipeline}, kind_{kind}, stream_{device.begin_task()} {}

GpuTask* GpuTask::current() { return current_task; }

GpuTask::Scope::Scope(GpuTask* task) : outer_{std::exchange(current_task, task)} {}

GpuTask::Scope::~Scope() { current_task = outer_; }

void GpuTask::order_with_default_streams() const {
  if (kind_ == GpuTaskKind::user) stream_.order_with_default_streams();
}

void GpuTask::trim_memory_pool() const {
  if (kind_ != GpuTaskKind::pipelined) device_.memory().trim_pool(device_.max_cached_bytes(), stream());
}

std::optional<gpu::CudaError> GpuTask::wait_for_others() const {
  stream_.order_with_default_streams();
  return stream_.finish();
}

std::optional<gpu::CudaError> GpuTask::wait() const {
  order_with_default_streams();
  // A task that spun beside others would take the core from one that is preparing its launch.
  return stream_.finish(kind_ == GpuTaskKind::user ? gpu::StreamLease::Wait::spinning
                                                   : gpu::StreamLease::Wait::sleeping);
}

}  // namespace weft::detail::gpu_tasks
