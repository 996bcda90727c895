#pragma once

#include <vector>

#include "common/os/process.hpp"
#include "worker/gpu/card.hpp"
#include "worker/gpu/health.hpp"
#include "worker/gpu/kernel_compiler.hpp"

namespace weft::detail::gpu {

/// In a process that a Prober started, does what was asked and exits. Elsewhere it returns at once.
/// Call it first in main, or in weft::init.
void serve_probe_if_asked();

/// Asks the driver questions from short-lived processes, so that the caller never holds a context, and a card that
/// hangs or crashes takes only its own probe with it.
struct Prober {
  /// Runs a program that calls serve_probe_if_asked(). Its environment is the one whose GPUs are in question.
  Command command;
  /// For each process. Without persistence mode, the driver can take many seconds to wake a node's cards.
  Duration limit = std::chrono::seconds{30};

  /// Lists the cards and opens none. Starts no process where there is no driver.
  [[nodiscard]] Inventory survey() const;

  /// The health of each card, all checked at once, and then burned for `burn`.
  [[nodiscard]] std::vector<Health> check(const std::vector<Card>& cards, Duration burn = {}) const;

  /// Whether array kernels can be compiled for a healthy card.
  [[nodiscard]] KernelStatus try_compiler(const Card& card) const;
};

}  // namespace weft::detail::gpu
