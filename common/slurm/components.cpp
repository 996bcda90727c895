#include "common/slurm/components.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/slurm/hostlist.hpp"

namespace weft::detail::slurm {
namespace {

std::string of_component(const char* name, std::size_t index) { return fmt::format("{}_HET_GROUP_{}", name, index); }

}  // namespace

std::vector<Component> list_components(const Variables& variables) {
  std::vector<Component> components;
  for (std::size_t i = 0; variables.has(of_component("SLURM_JOB_ID", i)); ++i) {
    components.push_back(
        {variables.text(of_component("SLURM_JOB_ID", i)), variables.text(of_component("SLURM_JOB_NODELIST", i))});
  }
  return components;
}

void select_component(Variables& variables, const std::string& job, const std::string& node) {
  const std::vector<Component> components = list_components(variables);
  const auto own = std::ranges::find_if(components, [&](const Component& component) {
    return job.empty() ? hostlist_contains(component.nodes, node) : component.job == job;
  });
  if (own == components.end() || own == components.begin()) return;
  const auto index = static_cast<std::size_t>(own - components.begin());
  for (const char* name : {"SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU", "SLURM_CPUS_PER_TASK",
                           "SLURM_GPUS_PER_TASK", "SLURM_JOB_GPUS"}) {
    variables.values.erase(name);
    if (const std::string own_name = of_component(name, index); variables.has(own_name))
      variables.values[name] = variables.text(own_name);
  }
}

}  // namespace weft::detail::slurm
