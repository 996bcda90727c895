#pragma once

#include <functional>

namespace weft::detail::worker {

/// Calls `install`, which sets the worker's signal handlers. From then on, a child that a task forks gets back the
/// handlers that the program had before, so that signals do to it what they would in a plain program. Call it once.
void install_handlers_for_this_process(const std::function<void()>& install);

/// Notes the calling thread's signal mask as the program's. `install_handlers_for_this_process` does that too.
void remember_signal_mask();

/// Gives the calling thread the program's signal mask. A thread inherits its creator's mask, which may block every
/// signal.
void restore_signal_mask();

}  // namespace weft::detail::worker
