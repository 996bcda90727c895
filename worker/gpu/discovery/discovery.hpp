#pragma once

#include <string>
#include <vector>

#include "common/os/file_descriptor.hpp"
#include "worker/gpu/discovery/probe.hpp"
#include "worker/gpu/discovery/selection.hpp"

namespace weft::detail::gpu {

/// What is known about the node's GPUs before any of them is opened.
struct NodeSurvey {
  slurm::GpuAllocation allocation;
  Inventory inventory;
};

/// Lists the GPUs. Asks scontrol if the list and the variables leave the allocation in doubt.
[[nodiscard]] NodeSurvey survey_node(const Prober& prober, const slurm::GpuAllocation& allocation);

struct DiscoveryOptions {
  Request request{};
  LocalRank rank{};
  /// Identifies the launch: any text that is equal in all of its ranks and differs between launches, such as the
  /// scheduler file's path.
  std::string launch{};
  /// Whether this process fails if it has no healthy GPU of its own. By default it fails only if the whole node has
  /// none.
  std::optional<bool> needs_own_gpu{};
};

/// The result of `discover`.
struct Discovery {
  std::vector<GpuInfo> gpus{};    ///< The healthy GPUs of this process. Each gets a worker.
  std::vector<GpuInfo> shared{};  ///< See Selection::shared.
  std::vector<Quarantine> quarantined{};
  std::vector<std::string> warnings{};  ///< The caller logs these, and the report of each quarantine.
  std::string why_none{};               ///< Why this process has no GPU, if it has none.
  bool refused = false;  ///< Having no GPU is an error: the caller prints `why_none` and exits with status 1.
  /// While these descriptors are open, the node's other ranks cannot take this process's GPUs.
  std::vector<FileDescriptor> locks{};
};

/// Finds this process's GPUs among those that Slurm has `granted`, and checks their health. Starts no probe if the node
/// has no driver.
[[nodiscard]] Discovery discover(const Prober& prober, const slurm::GpuAllocation& granted,
                                 const DiscoveryOptions& options);

}  // namespace weft::detail::gpu
