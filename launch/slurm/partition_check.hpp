#pragma once

#include <string>
#include <vector>

#include "launch/slurm/commands.hpp"
#include "launch/slurm/partition.hpp"
#include "launch/slurm/partition_defaults.hpp"
#include "launch/slurm/partition_fit.hpp"
#include "launch/slurm/request.hpp"

namespace weft::detail::slurm {

/// The result of checking a job request against the cluster's partitions.
struct RequestCheck {
  /// Every limit that the request exceeds, in Slurm's words, and a request that would fit. Empty if the request passes.
  std::string refusal{};
  std::vector<std::string> warnings{};
  Enforcement enforcement = Enforcement::refuses;  ///< Of a refusal, in the partition that is mildest.
  PartitionDefaults defaults{};                    ///< Of the first partition that the request fits.

  [[nodiscard]] bool passes() const { return refusal.empty(); }
};

/// Queries Slurm's partitions and checks the request against them. A site's own GRES and the limits of a QOS are not
/// checked. The request is refused only if Slurm would not run it either, and passes with a warning when in doubt.
/// With `skip_check` it always passes. Throws as `job_shape` and `require_one_cluster` do.
[[nodiscard]] RequestCheck check_request(const JobRequest& request, Commands& slurm);

/// Checks the request against these partitions alone. `default_queue`, if not empty, replaces Slurm's default
/// partition.
[[nodiscard]] RequestCheck check_request(const JobRequest& request, const std::vector<Partition>& partitions,
                                         const std::string& default_queue = {});

}  // namespace weft::detail::slurm
