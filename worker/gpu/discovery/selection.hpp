#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/slurm/gpu_allocation.hpp"
#include "worker/gpu/driver/gpu_info.hpp"

namespace weft::detail::gpu {

/// The value of --gpus.
struct Request {
  enum class Kind { automatic, none, list };
  Kind kind = Kind::automatic;
  /// Each entry is the beginning of a UUID, or an index among the accessible GPUs as CUDA counts them in this process.
  std::vector<std::string> list{};

  /// Reads "auto", "none" or "0,GPU-5f3a". Throws Error.
  [[nodiscard]] static Request parse(std::string_view text);
};

/// The position of this process among those that one launcher started on this node to run workers.
struct LocalRank {
  int index = 0;
  int count = 1;
};

/// The GPUs that a process may try to use, before their health is checked.
struct Selection {
  /// The GPUs that are assigned to this rank.
  std::vector<GpuInfo> own{};
  /// GPUs that other ranks may or may not see, since the variables do not always tell. Each goes to the first rank that
  /// locks it, after locking its own.
  std::vector<GpuInfo> unassigned{};
  /// The GPUs of all this node's ranks, if they are known to see the same ones.
  std::vector<GpuInfo> shared{};
  std::vector<std::string> warnings{};
  std::string why_none{};  ///< Why `own` is empty, if it is.
  bool refused = false;    ///< Having no GPU is an error, and `why_none` names the cause and the fix.
};

/// Whether ending with no usable GPU is an error, rather than a reason to run on CPUs.
[[nodiscard]] bool needs_gpus(const Request& request, const slurm::GpuAllocation& allocation);

/// Decides which GPUs this process takes. It does no I/O.
[[nodiscard]] Selection select_gpus(const Request& request, const slurm::GpuAllocation& allocation,
                                    const Inventory& inventory, LocalRank rank = {});

}  // namespace weft::detail::gpu
