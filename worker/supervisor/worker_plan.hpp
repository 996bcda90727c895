#pragma once

#include <optional>
#include <string>

#include "common/os/process.hpp"
#include "common/protocol/task_policy.hpp"
#include "worker/gpu/driver/gpu_info.hpp"
#include "worker/gpu/placement/placement.hpp"

namespace weft::detail::supervisor {

/// Describes one worker that a supervisor keeps running. Every process of that worker gets the same name and resources.
struct WorkerPlan {
  std::string name;
  ResourceSet capacity;
  Environment variables{};  ///< Added to the supervisor's environment.
  gpu::CpuPlacement place{};
  std::optional<gpu::GpuInfo> gpu{};  ///< Empty for a CPU worker.
};

}  // namespace weft::detail::supervisor
