#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>

namespace fake {
class HostModule;
}

/// A kernel. Device code cannot run here, so a kernel from nvcc is replaced by a host version with the same name, and a
/// kernel from the NVRTC stand-in is its own source, compiled for the host.
struct CUfunc_st {
  std::string name;
  const fake::HostModule* host_code = nullptr;
};

namespace fake {

/// Copies the arguments at once, and runs the kernel's host version in stream order. A kernel without a host version
/// does nothing, and causes one warning.
CUresult launch(CUfunction kernel, std::uint64_t blocks, std::uint64_t block_threads, void** arguments,
                CUstream stream);

}  // namespace fake
