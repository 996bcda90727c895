#pragma once

#include <optional>

#include "worker/supervisor/supervisor.hpp"

namespace weft::detail::launch {

/// When a supervisor's workers drain and exit.
struct Lifetime {
  std::optional<Duration> length{};
  bool ends_with_job = false;
  /// How long before the end the workers start to drain. If unset, `slurm::default_drain_margin`.
  std::optional<Duration> drain_margin{};
};

/// Runs a supervisor on this thread until its workers have ended, and returns the exit status. SIGTERM drains the
/// workers, and SIGINT kills them.
[[nodiscard]] int supervise(supervisor::Supervisor::Settings settings, const Lifetime& lifetime);

}  // namespace weft::detail::launch
