#include "worker/gpu/runtime/device.hpp"

#include <algorithm>

namespace weft::detail::gpu {

// Work on the legacy default stream waits for every blocking stream, and every blocking stream then waits for that
// work. A failure means that the context is lost, which `finish` reports.
void StreamLease::order_with_default_streams() const {
  context_->enter();
  driver().record_event(resources_->marker.get(), cu::legacy_default_stream);
}

std::optional<CudaError> StreamLease::finish(Wait wait) const {
  context_->enter();
  // Only new work on this stream is guaranteed to wait for the legacy default stream, so the marker is always recorded.
  int status = driver().record_event(resources_->marker.get(), get());
  const int waited = wait == Wait::spinning ? driver().synchronize_stream(get())
                                            : driver().synchronize_event(resources_->marker.get());
  if (waited != cu::success) status = waited;
  if (status == cu::success) return std::nullopt;
  const CudaError error = cuda_error(status, "the task's GPU work");
  // An error that a second query still returns is sticky, even if `is_sticky` does not list it.
  const int again = driver().query_stream(get());
  return CudaError{status, error.sticky() || (again != cu::success && again != cu::not_ready), error.what()};
}

Device::Device(std::string_view uuid, std::uint64_t memory_limit, double share)
    : context_{uuid},
      share_bytes_{static_cast<std::uint64_t>(share * static_cast<double>(memory_info().total))},
      memory_{context_, memory_limit != 0 ? memory_limit
                                          : std::min<std::uint64_t>(share_bytes_, context_.free_bytes()) / 5 * 4} {}

Device::MemoryInfo Device::memory_info() const {
  context_.enter();
  std::size_t free = 0;
  std::size_t total = 0;
  return driver().memory_info(&free, &total) == cu::success ? MemoryInfo{total - free, total} : MemoryInfo{};
}

StreamLease Device::begin_task() {
  context_.enter();
  return {context_, streams_.acquire()};
}

}  // namespace weft::detail::gpu
