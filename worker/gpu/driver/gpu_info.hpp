#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail::gpu {

/// Describes a GPU, or one MIG slice of a GPU. A string is empty if the driver does not report it.
struct GpuInfo {
  std::string uuid{};  ///< "GPU-…" or "MIG-…". A worker is given its GPU as CUDA_VISIBLE_DEVICES=uuid.
  std::string name{};
  /// For example "0000:41:00.0". A MIG slice has the id of its parent GPU, and so the same nearby CPUs.
  std::string pci_bus_id{};
  std::string serial{};
  std::string vbios{};
  std::uint64_t memory_bytes = 0;
  int minor = -1;          ///< The N of /dev/nvidiaN.
  bool exclusive = false;  ///< Whether the GPU is in exclusive-process mode.

  [[nodiscard]] bool is_slice() const { return uuid.starts_with("MIG-"); }
  /// For example "NVIDIA A100 (GPU-…, PCI 0000:41:00.0)".
  [[nodiscard]] std::string text() const;
  bool operator==(const GpuInfo&) const = default;
};

/// The node's GPUs, as listed by a probe process.
struct Inventory {
  std::vector<GpuInfo> gpus{};  ///< Every accessible GPU in PCI order, regardless of CUDA_VISIBLE_DEVICES.
  /// The UUIDs that CUDA lists under CUDA_VISIBLE_DEVICES, in CUDA's order. Nothing if CUDA failed to start, which
  /// one broken GPU can cause.
  std::optional<std::vector<std::string>> cuda_order{};
  std::string driver_version{};      ///< For example "580.65.06".
  std::string unusable{};            ///< Why no GPU can be used, healthy or not. Empty if there is no such problem.
  std::vector<std::string> notes{};  ///< Problems that occurred while listing the GPUs.
};

/// The record of a GPU that failed its health check and is kept out of use.
struct Quarantine {
  std::string host;
  GpuInfo gpu;
  std::string reason;

  /// Returns a message with the details that an administrator needs, and advice on avoiding the node.
  [[nodiscard]] std::string report() const;
};

/// Compares two UUIDs without their prefixes, since CUDA does not say whether a UUID belongs to a MIG slice.
[[nodiscard]] bool same_uuid(std::string_view one, std::string_view other);

}  // namespace weft::detail::gpu
