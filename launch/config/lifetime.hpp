#pragma once

#include <optional>

#include "common/base/time.hpp"

namespace weft::detail::launch {

/// When a supervisor's workers drain and exit.
struct Lifetime {
  std::optional<Duration> length{};
  bool ends_with_job = false;
  /// How long before the end the workers start to drain. If unset, `slurm::default_drain_margin`.
  std::optional<Duration> drain_margin{};
  int ranks = 1;  ///< How many supervisors were launched together, and each ask Slurm when their job ends.
};

}  // namespace weft::detail::launch
