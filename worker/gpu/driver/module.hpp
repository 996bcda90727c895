#pragma once

#include "worker/gpu/driver/driver.hpp"

namespace weft::detail::gpu {

using Kernel = CUfunc_st*;

/// Device code that is loaded into the calling thread's context. Calls throw CudaError.
class Module {
 public:
  /// `image` is a cubin or a fatbin.
  explicit Module(const void* image);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  /// Waits for the GPU first, since a kernel of the module may still be queued.
  ~Module();

  [[nodiscard]] Kernel kernel(const char* name) const;

 private:
  CUmod_st* handle_ = nullptr;
};

/// Launches a kernel that has one parameter, on a one-dimensional grid.
void launch(Kernel kernel, std::int64_t blocks, unsigned block_threads, Stream stream, const void* parameter);

}  // namespace weft::detail::gpu
