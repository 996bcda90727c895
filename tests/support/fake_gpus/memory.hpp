#pragma once

#include <cuda.h>

#include <cstddef>
#include <optional>
#include <span>

/// Device and pinned memory. Both are host memory, but each access is checked when its stream gets to it, so work that
/// runs after a free is an illegal address. New memory holds 0xcd at its start, never zeros.
namespace fake {

enum class Space { pageable, device, pinned };

/// The space in which all of these bytes lie; pageable if in none of ours.
[[nodiscard]] Space space_of(const void* start, std::size_t bytes);

/// The last allocation that starts at or before this address, if it is on the device.
[[nodiscard]] std::span<const char> device_region_of(const void* address);

/// What is freed to the pool serves only the pool's later allocations, until it is trimmed.
CUresult allocate(void** start, std::size_t bytes, Space space, bool from_pool = false);
CUresult trim_pool(CUctx_st& context, std::size_t keep);
/// Without a stream it waits for the context first. With one, the room is free at once and the bytes in stream order.
CUresult deallocate(void* start, Space space, std::optional<CUstream> stream = std::nullopt);

/// As cudaMemcpyAsync: only a copy that involves no pageable memory is wholly left for later.
CUresult copy(void* to, const void* from, std::size_t bytes, CUstream stream);
CUresult set(void* to, int value, std::size_t bytes, CUstream stream);

}  // namespace fake
