#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

/// Reads facts about a tree of processes from /proc.
namespace weft::detail::exec {

/// Returns all descendants of `root`, parents first. A process that is created or reparented during the call may be
/// missed.
[[nodiscard]] std::vector<pid_t> descendants_of(pid_t root);
/// The fallback of `descendants_of` for kernels that do not list children. It reads the parent of every process.
[[nodiscard]] std::vector<pid_t> descendants_by_parents(pid_t root);

[[nodiscard]] std::vector<pid_t> members_of_session(pid_t session);

/// Returns the process's name as `ps` shows it, or an empty string if the process is gone.
[[nodiscard]] std::string name_of(pid_t pid);

/// Returns the memory that the processes occupy together, without the files that they map.
[[nodiscard]] std::uint64_t memory_of(const std::vector<pid_t>& processes);

}  // namespace weft::detail::exec
