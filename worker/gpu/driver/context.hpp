#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "worker/gpu/driver/driver.hpp"
#include "worker/gpu/driver/gpu_info.hpp"

namespace weft::detail::gpu {

/// Initialises CUDA and lists its devices in CUDA's order. Throws DriverUnusable or CudaError.
[[nodiscard]] std::vector<GpuInfo> cuda_gpus();

/// The GPU's compute mode keeps this process out. That says nothing about the GPU's health.
class GpuUnavailable : public Error {
 public:
  using Error::Error;
};

/// Holds a GPU's primary context. The CUDA runtime uses the same context, so tasks share weft's memory and streams.
class Context {
 public:
  /// Retains the context and makes it current. Throws DriverUnusable, GpuUnavailable or CudaError.
  explicit Context(std::string_view uuid);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Makes this context current on the calling thread, which most driver calls need.
  void enter() const noexcept;
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] int attribute(int which) const;
  /// Returns the compute capability, such as 80 for 8.0.
  [[nodiscard]] int architecture() const;
  [[nodiscard]] std::size_t free_bytes() const;

 private:
  int device_ = 0;
  CUctx_st* handle_ = nullptr;
};

struct DriverDeleter {
  void operator()(CUstream_st* stream) const { driver().destroy_stream(stream); }
  void operator()(CUevent_st* event) const { driver().destroy_event(event); }
  void operator()(std::byte* pinned) const { driver().free_pinned(pinned); }
};
using OwnedStream = std::unique_ptr<CUstream_st, DriverDeleter>;
using Event = std::unique_ptr<CUevent_st, DriverDeleter>;
using PinnedBytes = std::unique_ptr<std::byte, DriverDeleter>;

/// These functions use the calling thread's current context, and throw CudaError.
[[nodiscard]] OwnedStream make_stream(unsigned flags);
[[nodiscard]] Event make_event(unsigned flags = 0);
[[nodiscard]] PinnedBytes make_pinned(std::size_t bytes);

}  // namespace weft::detail::gpu
