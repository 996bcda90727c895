#pragma once

#include <string>

#include "spill/store.hpp"
#include "worker/supervisor/control_block.hpp"

namespace weft::detail::worker {

/// Ends the worker process, and tells the supervisor through the control block why and what is to follow.
/// It runs no destructors, since tasks may still be running.
[[noreturn]] void exit_worker(supervisor::ControlBlock& control_block, supervisor::ControlBlock::Phase phase,
                              const std::string& reason);

/// Makes the death of the supervisor kill the worker's whole process group. Otherwise the kernel would kill only the
/// worker, and leave the programs that its tasks have started.
void exit_with_supervisor();

/// Has the store's files removed when the worker exits in either of those ways.
void remove_files_at_exit(spill::SpillStore& store);

}  // namespace weft::detail::worker
