#pragma once

#include <string>
#include <vector>

#include "common/slurm/variables.hpp"

namespace weft::detail::slurm {

/// One component of a heterogeneous job. Slurm treats it as a job of its own.
struct Component {
  std::string job{};
  std::string nodes{};  ///< A host list.
};

/// The components that the variables list, in their order. Empty in an ordinary job, and if srun itself made the job.
[[nodiscard]] std::vector<Component> list_components(const Variables& variables);

/// In a heterogeneous job, every process has the plain variables of the first component. This gives them the values of
/// the component with this job id or, if `job` is empty, of the one that has `node`.
void select_component(Variables& variables, const std::string& job, const std::string& node);

}  // namespace weft::detail::slurm
