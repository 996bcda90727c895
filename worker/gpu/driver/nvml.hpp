#pragma once

#include "worker/gpu/driver/gpu_info.hpp"

namespace weft::detail::gpu {

/// Returns an Inventory with the GPUs, the driver version and notes, from NVML. Unlike CUDA, NVML lists every MIG
/// slice, knows serial numbers, and continues past a faulty GPU. Never throws: without NVML, the result has only a
/// note.
[[nodiscard]] Inventory nvml_inventory();

/// Returns the percentage of recent time in which a kernel ran on the GPU, or nothing if NVML has no figure, as for a
/// MIG slice.
[[nodiscard]] std::optional<unsigned> nvml_utilization(const std::string& uuid);

/// Whether NVML is sure that no process has a context on the GPU.
[[nodiscard]] bool is_surely_idle(const std::string& uuid);

}  // namespace weft::detail::gpu
