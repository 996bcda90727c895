#pragma once

#include "worker/gpu/card.hpp"

namespace weft::detail::gpu {

/// The cards, driver version and notes of an Inventory, from NVML. Unlike CUDA it lists every MIG slice, knows serial
/// numbers, and carries on past a broken card. It never throws: without NVML there is only a note.
[[nodiscard]] Inventory nvml_inventory();

/// The per cent of recent time in which a kernel ran on the card. Nothing if NVML does not say, as for a MIG slice.
[[nodiscard]] std::optional<unsigned> nvml_utilization(const std::string& uuid);

/// Whether NVML is sure that no process has a context on the card.
[[nodiscard]] bool is_surely_idle(const std::string& uuid);

}  // namespace weft::detail::gpu
