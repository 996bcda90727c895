#pragma once

#include <cstdint>

namespace weft::detail::supervisor {

class WorkerProcess;

enum class MemoryAction : std::uint8_t { none, kill_largest_command, kill_worker };

/// Decides how to bring a worker under its memory limit. `unspillable` is the worker's own memory without what it can
/// still spill, and `commands` is the memory of the commands that its tasks run. All sizes are in bytes.
[[nodiscard]] MemoryAction choose_memory_action(std::uint64_t unspillable, std::uint64_t commands, std::uint64_t limit);

/// Measures the worker, and carries out `choose_memory_action`.
void enforce_memory_limit(WorkerProcess& process, std::uint64_t limit);

}  // namespace weft::detail::supervisor
