#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "worker/gpu/driver/context.hpp"
#include "worker/gpu/memory/device_memory.hpp"
#include "worker/gpu/memory/object_pool.hpp"

namespace weft::detail::gpu {

/// One task's stream, which returns to the pool on destruction. Call `finish` first, or the next task inherits the
/// unfinished work.
class StreamLease {
 public:
  /// Returns the stream, which is also a cudaStream_t.
  [[nodiscard]] Stream get() const { return resources_->stream.get(); }

  /// Makes all later work on this stream and on the default streams wait for the work so far on any of them. That
  /// covers the legacy default stream, the per-thread default streams, and streams from `cudaStreamCreate`.
  void order_with_default_streams() const;

  /// How `finish` waits. Spinning returns some microseconds sooner, and sleeping leaves the core to other threads.
  enum class Wait : std::uint8_t { spinning, sleeping };

  /// Waits for the work on this stream, and gives the error that it ran into, if any. A sticky error reaches every task
  /// that is on the GPU at the time, not only the one that caused it.
  [[nodiscard]] std::optional<CudaError> finish(Wait wait = Wait::spinning) const;

 private:
  friend class Device;

  struct Resources {
    // A blocking stream, so that a task's plain cudaMemcpy comes after the kernels it has launched.
    OwnedStream stream = make_stream(cu::stream_default);
    Event marker = make_event(cu::event_blocking_sync);
  };

  StreamLease(const Context& context, ObjectPool<Resources>::Lease resources)
      : context_{&context}, resources_{std::move(resources)} {}

  const Context* context_;
  ObjectPool<Resources>::Lease resources_;
};

/// An open GPU, with its context, memory and pool of streams. Thread-safe. It must outlive its streams and blocks.
class Device {
 public:
  /// `share` is the fraction of the GPU that belongs to this job. A `memory_limit` of zero means four fifths of that
  /// share, or of the free memory if that is less. Throws DriverUnusable, GpuUnavailable or CudaError.
  explicit Device(std::string_view uuid, std::uint64_t memory_limit = 0, double share = 1);

  /// Returns an idle stream, and makes the context current on the calling thread for the task's own CUDA calls.
  [[nodiscard]] StreamLease begin_task();

  struct MemoryInfo {
    std::size_t used = 0;
    std::size_t total = 0;
  };
  /// Returns the GPU's memory use by all processes, or zeros if the driver call fails.
  [[nodiscard]] MemoryInfo memory_info() const;

  /// How much freed memory the pool may keep while a user's code runs. Reusing it is far quicker than mapping it again.
  [[nodiscard]] std::uint64_t max_cached_bytes() const { return max_cached_bytes_; }

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] DeviceMemory& memory() { return memory_; }

 private:
  Context context_;
  std::uint64_t share_bytes_;
  ObjectPool<StreamLease::Resources> streams_{[] { return StreamLease::Resources{}; }};
  DeviceMemory memory_;
  std::uint64_t max_cached_bytes_ = share_bytes_ / 32;
};

}  // namespace weft::detail::gpu
