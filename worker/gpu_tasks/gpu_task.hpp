#pragma once

#include <functional>

#include <weft/detail/function.hpp>

#include "worker/gpu/runtime/device.hpp"
#include "worker/gpu/runtime/pipeline.hpp"

namespace weft::detail::gpu_tasks {

/// Whose code a GPU task runs, which decides how it shares the GPU.
enum class GpuTaskKind : std::uint8_t {
  /// The user's code. It has the GPU to itself, and may use the default streams and `cudaMalloc`.
  user,
  /// The user's code, beside other such tasks. It is not ordered with the per-thread default streams or with streams of
  /// its own making, since that would also order it with the other tasks.
  shared,
  /// weft's own code. It uses only its stream, so several such tasks may run at once.
  pipelined,
};

/// Declares a task function to be `pipelined`. Call it at namespace scope.
bool register_pipelined(const Target& function) noexcept;
[[nodiscard]] GpuTaskKind gpu_task_kind(const Target& function);

/// The stream and the reservation of the task that the calling thread runs on a GPU.
class GpuTask {
 public:
  GpuTask(gpu::Device& device, gpu::Pipeline& pipeline, GpuTaskKind kind);

  /// Returns the calling thread's GPU task, or null if it is not running one.
  [[nodiscard]] static GpuTask* current();

  /// Sets the calling thread's current task, or none, until destruction. A nested task may run on its parent's stack,
  /// and must not see the parent's stream.
  class Scope {
   public:
    explicit Scope(GpuTask* task);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    GpuTask* outer_;
  };

  [[nodiscard]] gpu::Stream stream() const { return stream_.get(); }

  /// Orders the task's stream with the default streams. weft allocates, copies and frees on the task's stream, while a
  /// user's kernel may run on a default stream, so call this between the two kinds of work, in either order.
  void order_with_default_streams() const;
  /// Returns the memory that the task's buffers have freed to the driver, for the user's next `cudaMalloc`.
  void trim_memory_pool() const;

  /// The GPU memory that all pipelined tasks may use together.
  [[nodiscard]] std::uint64_t memory_budget() const { return pipeline_.memory_budget(); }
  /// Waits until `bytes` fit into the shared budget. A pipelined task calls it once, before it allocates.
  void reserve(std::uint64_t bytes) { reservation_ = pipeline_.reserve(bytes); }
  /// Queues the kernels that `launches` starts behind those of the other pipelined tasks.
  void enqueue(const std::function<void()>& launches) const { pipeline_.enqueue(stream(), launches); }

  /// Waits for the work of all other tasks, and gives the error that it ran into, if any.
  [[nodiscard]] std::optional<gpu::CudaError> wait_for_others() const;
  /// Waits for the task's work so far, and gives the error that it ran into, if any.
  [[nodiscard]] std::optional<gpu::CudaError> wait() const;

 private:
  gpu::Device& device_;
  gpu::Pipeline& pipeline_;
  GpuTaskKind kind_;
  gpu::StreamLease stream_;
  gpu::Pipeline::Reservation reservation_{};
};

}  // namespace weft::detail::gpu_tasks
