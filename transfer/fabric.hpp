#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "transfer/ucx/ucx.hpp"

/// What a node has for RDMA.
namespace weft::detail {

/// Raises `ulimit -l` as far as a user may, and returns it in bytes.
[[nodiscard]] std::uint64_t raise_lockable_memory();

struct Fabric {
  bool has_adapter = false;
  std::string obstacle;  ///< Why RDMA cannot work, and what to do. Empty if it should.
};

/// Reads the kernel's list of adapters, which loads no library. `root` is where /sys is found.
[[nodiscard]] Fabric inspect_fabric(const std::filesystem::path& root, std::uint64_t lockable_bytes);

/// The adapters among UCX's resources, such as "mlx5_0:1".
[[nodiscard]] std::vector<std::string> rdma_devices(const std::vector<Ucx::Resource>& resources);

}  // namespace weft::detail
