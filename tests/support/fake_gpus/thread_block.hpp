#pragma once

#include <cstdint>
#include <functional>
#include <span>

/// Runs a CUDA kernel that was compiled for the host. Each thread of a block is a coroutine, which runs until it
/// reaches a barrier or a shuffle. So a kernel that lacks a barrier reads what other threads have not yet written.
namespace fake {

/// Calls `kernel` as each thread of each block, one grid at a time in the whole process. False, after a message, if
/// threads disagree about a barrier, or if one touches anything but the device's memory, its stack and `own_memory`.
[[nodiscard]] bool run_grid(std::uint64_t blocks, unsigned block_threads, const std::function<void()>& kernel,
                            std::span<const char> own_memory);

}  // namespace fake
