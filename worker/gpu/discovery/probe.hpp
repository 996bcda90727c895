#pragma once

#include <vector>

#include "common/os/process.hpp"
#include "worker/gpu/compiler/kernel_compiler.hpp"
#include "worker/gpu/driver/gpu_info.hpp"
#include "worker/gpu/health/health_check.hpp"

namespace weft::detail::gpu {

/// In a process that a Prober started, answers the request and exits. In any other process it returns at once. Call it
/// first in main, or in weft::init.
void serve_probe_if_asked();

/// Queries the driver from short-lived child processes, called probes. The caller therefore never holds a CUDA context,
/// and a GPU that hangs or crashes affects only its own probe.
struct Prober {
  /// Starts a program that calls serve_probe_if_asked(). The command's environment determines which GPUs are visible.
  Command command;
  /// The time limit for each probe. Without persistence mode, the driver can take many seconds to wake a node's GPUs.
  Duration timeout = std::chrono::seconds{30};

  /// Lists the GPUs and opens none. Starts no process where there is no driver.
  [[nodiscard]] Inventory survey() const;

  /// Checks the health of all the GPUs in parallel. If `burn` is not zero, each also gets a stress test of that length.
  [[nodiscard]] std::vector<Health> check(const std::vector<GpuInfo>& gpus, Duration burn = {}) const;

  /// Reports whether array kernels can be compiled for a GPU, which must be healthy.
  [[nodiscard]] KernelStatus try_compiler(const GpuInfo& gpu) const;
};

}  // namespace weft::detail::gpu
