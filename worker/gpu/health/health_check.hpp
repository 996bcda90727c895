#pragma once

#include <cstdint>
#include <string>

#include "common/base/time.hpp"

namespace weft::detail::gpu {

enum class HealthStatus {
  healthy,
  faulty,    ///< The GPU is busy, unavailable or hung, or gives wrong results. It must be quarantined.
  taken,     ///< The GPU's compute mode keeps this process out.
  untested,  ///< The driver, the build or the probe failed, through no fault of the GPU.
};

/// The result of a GPU's health check.
struct Health {
  HealthStatus status = HealthStatus::healthy;
  std::string reason{};            ///< Empty if the GPU is healthy.
  std::uint64_t burn_passes = 0;   ///< The passes of checked arithmetic in the stress test.
  std::uint64_t burned_bytes = 0;  ///< The memory that the stress test wrote and checked.
};

/// Runs the health kernel on a GPU and checks its result, then runs a stress test for `burn`. The call may hang, and
/// frees nothing that it allocates, so only a probe process makes it.
[[nodiscard]] Health run_health_check(const std::string& uuid, Duration burn);

}  // namespace weft::detail::gpu
