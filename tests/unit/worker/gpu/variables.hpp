#pragma once

#include <string_view>

#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "common/slurm/gpu_allocation.hpp"

/// Returns `base` plus the variables in `settings`, which has the form "A=1 B=2".
inline weft::detail::Environment variables(std::string_view settings, weft::detail::Environment base = {}) {
  for (const std::string& setting : weft::detail::split(settings, ' ')) {
    base[setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
  }
  return base;
}

/// The GPUs that Slurm has granted to a process with these variables, which is one of `ranks_on_node`.
inline weft::detail::slurm::GpuAllocation granted_by(const weft::detail::Environment& environment,
                                                     int ranks_on_node = 1) {
  weft::detail::slurm::LaunchInfo launch_info = weft::detail::slurm::deduce_launch({.variables = {environment}});
  launch_info.ranks_on_node = ranks_on_node;
  return gpu_allocation(launch_info);
}
