#pragma once

#include <sys/types.h>

#include <cstdint>

namespace weft::detail {

/// Limits the cache of freed mappings that `Bytes` keeps for reuse. The default is 1 GiB.
void limit_page_cache(std::uint64_t bytes);
/// Returns all cached mappings to the system.
void clear_page_cache();
/// Returns the mappings that have not been reused for a moment. Processes call this on every heartbeat.
void trim_page_cache();

/// The resident memory of a process, including shared memory but not mapped disk files. Zero if the process has ended.
[[nodiscard]] std::uint64_t resident_bytes(pid_t pid);

}  // namespace weft::detail
