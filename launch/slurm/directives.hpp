#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launch/slurm/request.hpp"

namespace weft::detail::slurm {

/// The #SBATCH lines of a job: those that weft generates, unless the user skipped or replaced them, and then the
/// user's.
struct Directives {
  std::vector<std::string> lines;              ///< Each without "#SBATCH ".
  std::map<std::string, std::string> options;  ///< The options in those lines, by long name without dashes.

  [[nodiscard]] std::optional<std::string> find(const std::string& name) const;
  /// Also true for a range such as --nodes=1-4.
  [[nodiscard]] bool allows_several_nodes() const;
};

/// Throws Error for a value with a control character, and for a directive with which weft could not track its jobs.
[[nodiscard]] Directives directives_for(const JobRequest& request);

}  // namespace weft::detail::slurm
