#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/os/allocation.hpp"
#include "launch/settings.hpp"
#include "launch/slurm/launcher.hpp"
#include "worker/gpu/discovery.hpp"
#include "worker/gpu/pinning.hpp"

namespace weft::detail {

/// Probes with new processes of this program, which are given these arguments.
[[nodiscard]] gpu::Prober own_prober(const std::vector<std::string>& arguments);

/// The healthy cards that `--gpus` gives this process. It logs what is wrong with the others. Throws UsageError.
[[nodiscard]] gpu::Discovery find_cards(const Settings& settings, const slurm::Placement& placement,
                                        const gpu::Prober& prober, bool forms_cluster);

/// Where the cards' workers go, in the cards' order, and then the workers for the CPUs that they leave over.
/// Their shares add up to no more than this process's CPUs, unless there are more workers than those.
[[nodiscard]] std::vector<gpu::Placement> place_around_cards(const gpu::Discovery& found, const Allocation& owned,
                                                             const slurm::Placement& placement,
                                                             std::optional<int> workers);

}  // namespace weft::detail
