#pragma once

#include <string>
#include <vector>

#include "launch/slurm/commands.hpp"
#include "launch/slurm/partition.hpp"
#include "launch/slurm/request.hpp"

namespace weft::detail::slurm {

struct Verdict {
  /// Every limit that the request breaks, in Slurm's words, and a request that would fit. Empty if none is known.
  std::string refusal{};
  std::vector<std::string> warnings{};

  [[nodiscard]] bool passes() const { return refusal.empty(); }
};

/// Asks Slurm about its partitions and judges the request. What cannot be judged passes: a site's own GRES, limits of
/// a QOS, and everything, with a warning, if Slurm does not answer. Throws as `job_shape` does.
[[nodiscard]] Verdict check_request(const JobRequest& request, Commands& slurm);

/// The judgement alone. `default_queue`, if not empty, stands in for Slurm's default partition.
[[nodiscard]] Verdict check_request(const JobRequest& request, const std::vector<Partition>& partitions,
                                    const std::string& default_queue = {});

}  // namespace weft::detail::slurm
