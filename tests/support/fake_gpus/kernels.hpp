#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>

namespace fake {
class HostModule;
}

/// Device code cannot run here. A kernel from nvcc is known by its name and played by a twin on the host, and one from
/// the stand-in for NVRTC is its own source, compiled for the host.
struct CUfunc_st {
  std::string name;
  const fake::HostModule* host_code = nullptr;
};

namespace fake {

/// Copies the arguments now, and runs the twin in stream order. A kernel with no twin does nothing, and says so once.
CUresult launch(CUfunction kernel, std::uint64_t blocks, std::uint64_t block_threads, void** arguments,
                CUstream stream);

}  // namespace fake
