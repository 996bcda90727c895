#pragma once

#include "launch/config/lifetime.hpp"
#include "worker/supervisor/supervisor.hpp"

namespace weft::detail::launch {

/// Runs a supervisor on this thread until its workers have ended, and returns the exit status. SIGTERM drains the
/// workers, and SIGINT kills them.
[[nodiscard]] int supervise(supervisor::Supervisor::Settings settings, const Lifetime& lifetime);

}  // namespace weft::detail::launch
