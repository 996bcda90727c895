#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launch/slurm/request.hpp"

namespace weft::detail::slurm {

/// The #SBATCH lines of a job: ours, less those skipped or replaced, then the user's.
struct Directives {
  std::vector<std::string> lines;              ///< Each without "#SBATCH ".
  std::map<std::string, std::string> options;  ///< What they say, by long name without dashes.

  [[nodiscard]] std::optional<std::string> find(const std::string& name) const;
};

/// Throws Error for text that would not stay on its line, and for directives that weft cannot work with.
[[nodiscard]] Directives directives_for(const JobRequest& request);

}  // namespace weft::detail::slurm
