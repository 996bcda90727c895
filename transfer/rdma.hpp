#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "transfer/ucx/ucx.hpp"

/// Checks whether this node can use RDMA.
namespace weft::detail::transfer {

/// Raises `ulimit -l` as far as a user may, and returns it in bytes.
[[nodiscard]] std::uint64_t raise_lockable_memory();

struct RdmaStatus {
  /// Whether an adapter has an active port.
  bool has_adapter = false;
  std::string problem;  ///< Why RDMA cannot work, and how to fix that. Empty if RDMA should work.
};

/// Reads the kernel's list of adapters, without loading any library. `root` is the folder that contains sys/.
[[nodiscard]] RdmaStatus inspect_rdma(const std::filesystem::path& root, std::uint64_t lockable_bytes);

/// Returns the RDMA adapters among UCX's resources, such as "mlx5_0:1".
[[nodiscard]] std::vector<std::string> rdma_devices(const std::vector<Ucx::Resource>& resources);

}  // namespace weft::detail::transfer
