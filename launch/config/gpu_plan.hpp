#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/os/allocation.hpp"
#include "common/slurm/launch_info.hpp"
#include "launch/config/settings.hpp"
#include "worker/gpu/discovery/discovery.hpp"
#include "worker/gpu/placement/placement.hpp"

namespace weft::detail::launch {

/// A prober that checks GPUs in new processes of this program, started with these arguments.
[[nodiscard]] gpu::Prober self_prober(const std::vector<std::string>& arguments);

/// Finds the healthy GPUs that `--gpus` gives this process, and logs what is wrong with the others. Throws UsageError.
[[nodiscard]] gpu::Discovery find_gpus(const Settings& settings, const slurm::LaunchInfo& launch_info,
                                       const gpu::Prober& prober, bool forms_cluster);

/// Returns the CPUs of each GPU's worker, in the order of the GPUs, and then those of the workers for the remaining
/// CPUs. The shares add up to at most this process's CPUs, unless there are more workers than CPUs.
[[nodiscard]] std::vector<gpu::CpuPlacement> place_gpu_workers(const gpu::Discovery& found, const Allocation& owned,
                                                               const slurm::LaunchInfo& launch_info,
                                                               std::optional<int> workers);

}  // namespace weft::detail::launch
