#pragma once

#include <optional>

#include "worker/supervisor/supervisor.hpp"

namespace weft::detail {

struct Lifetime {
  std::optional<Duration> length{};
  bool ends_with_job = false;
  std::optional<Duration> drain_margin{};
};

/// Runs a supervisor on this thread until its workers have ended, and returns the exit status.
/// SIGTERM drains them. SIGINT kills them.
[[nodiscard]] int supervise(Supervisor::Settings settings, const Lifetime& lifetime);

}  // namespace weft::detail
