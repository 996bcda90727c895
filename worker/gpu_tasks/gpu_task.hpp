#pragma once

#include <functional>

#include <weft/detail/function.hpp>

#include "worker/gpu/device.hpp"
#include "worker/gpu/pipeline.hpp"

namespace weft::detail {

/// Whose code a GPU task runs, which decides how it shares the GPU.
enum class GpuTaskKind : std::uint8_t {
  /// It has the GPU to itself, and may use the default streams and `cudaMalloc`.
  user,
  /// It is weft's own and keeps to its stream, so a few such tasks may be under way at once.
  pipelined,
};

/// Declares a task function to be `pipelined`. Call it at namespace scope.
bool register_pipelined(const Target& function) noexcept;
[[nodiscard]] GpuTaskKind gpu_task_kind(const Target& function);

/// The stream and the reservation of the task that the calling thread runs on a GPU.
class GpuTask {
 public:
  GpuTask(gpu::Device& device, gpu::Pipeline& pipeline, GpuTaskKind kind);

  /// Null except on the thread of a GPU task.
  [[nodiscard]] static GpuTask* current();

  /// Makes a task the current one, or none, for a while. A child may run on its parent's stack, and must not see the
  /// parent's stream.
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

  /// weft allocates, copies and frees on the task's stream, and a user's kernel may be on a default stream instead.
  /// This comes between the two, in either order.
  void order_with_default_streams() const;
  /// Lets a user's next `cudaMalloc` have what the task's buffers have freed.
  void release_spare_memory() const;

  /// What pipelined tasks may need together.
  [[nodiscard]] std::uint64_t memory_budget() const { return pipeline_.memory_budget(); }
  /// For a pipelined task, once and before it allocates: waits until that much memory can be shared with the others.
  void reserve(std::uint64_t bytes) { reservation_ = pipeline_.reserve(bytes); }
  /// For a pipelined task: puts the kernels that `launches` starts behind those of the others.
  void enqueue(const std::function<void()>& launches) const { pipeline_.enqueue(stream(), launches); }

  /// Waits for the task's work so far, and gives the error that it ran into, if any.
  [[nodiscard]] std::optional<gpu::CudaError> wait() const;

 private:
  gpu::Device& device_;
  gpu::Pipeline& pipeline_;
  GpuTaskKind kind_;
  gpu::TaskStream stream_;
  gpu::Pipeline::Reservation reservation_{};
};

}  // namespace weft::detail
