#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "worker/gpu/context.hpp"
#include "worker/gpu/device_memory.hpp"
#include "worker/gpu/recycler.hpp"

namespace weft::detail::gpu {

/// One task's stream, returned to the pool when this ends. Finish it first, or the next task inherits its work.
class TaskStream {
 public:
  /// A cudaStream_t.
  [[nodiscard]] Stream get() const { return parts_->stream.get(); }

  /// Puts the work so far on this stream and on the default streams before all later work on any of them. That covers
  /// the legacy default stream, every thread's own, and streams from `cudaStreamCreate`.
  void order_with_default_streams() const;

  /// Spinning notices the end some microseconds sooner. Sleeping leaves the core to other threads.
  enum class Wait : std::uint8_t { spinning, sleeping };

  /// Waits for the work on this stream, and gives the error that it ran into, if any. A sticky error reaches every task
  /// that is on the card at the time, not only the one that caused it.
  [[nodiscard]] std::optional<CudaError> finish(Wait wait = Wait::spinning) const;

 private:
  friend class Device;

  struct Parts {
    // A blocking stream, so that a task's plain cudaMemcpy comes after the kernels it has launched.
    OwnedStream stream = make_stream(cu::stream_default);
    Event marker = make_event(cu::event_blocking_sync);
  };

  TaskStream(const Context& context, Recycler<Parts>::Loan parts) : context_{&context}, parts_{std::move(parts)} {}

  const Context* context_;
  Recycler<Parts>::Loan parts_;
};

/// A worker's card. Any thread may use it. It must outlive its streams and blocks.
class Device {
 public:
  /// A `memory_limit` of zero means four fifths of what is free. Throws DriverUnusable, CardTaken or CudaError.
  explicit Device(std::string_view uuid, std::uint64_t memory_limit = 0);

  /// An idle stream. It also makes the card the calling thread's, for the task's own CUDA calls.
  [[nodiscard]] TaskStream begin_task();

  struct Fill {
    std::size_t used = 0;
    std::size_t total = 0;
  };
  /// The card's memory, whoever uses it. Zeros if the driver does not say.
  [[nodiscard]] Fill fill() const;

  /// How much freed memory the pool may keep while a user's code runs. Reusing it is far quicker than mapping it again.
  [[nodiscard]] std::uint64_t max_spare_bytes() const { return max_spare_bytes_; }

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] DeviceMemory& memory() { return memory_; }

 private:
  Context context_;
  Recycler<TaskStream::Parts> streams_{[] { return TaskStream::Parts{}; }};
  DeviceMemory memory_;
  std::uint64_t max_spare_bytes_ = fill().total / 32;
};

}  // namespace weft::detail::gpu
