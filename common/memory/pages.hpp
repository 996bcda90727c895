#pragma once

#include <sys/types.h>

#include <cstdint>

namespace weft::detail {

/// Bounds the memory that `Bytes` keeps for reuse, which is 1 GiB at first.
void limit_page_cache(std::uint64_t bytes);
/// Returns all of it to the system.
void clear_page_cache();
/// Returns what has not been reused for a moment. Processes call it on every heartbeat.
void trim_page_cache();

/// The memory that a process occupies, with what it shares but without files on disk. Zero if it is gone.
[[nodiscard]] std::uint64_t resident_bytes(pid_t pid);

}  // namespace weft::detail
