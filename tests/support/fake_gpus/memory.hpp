#pragma once

#include <cuda.h>

#include <cstddef>
#include <optional>
#include <span>

/// Device and pinned memory. Both are host memory, but each access is checked when its stream gets to it, so work that
/// runs after a free is an illegal address. New memory holds 0xcd at its start, never zeros.
namespace fake {

enum class Space { pageable, device, pinned };

/// Returns the space that contains the whole range, or `pageable` if no allocation of the stand-in does.
[[nodiscard]] Space space_of(const void* start, std::size_t bytes);

/// The last allocation that starts at or before this address, if it is on the device.
[[nodiscard]] std::span<const char> device_region_of(const void* address);

/// Allocates memory. Memory that was freed to the pool serves only later allocations from the pool, until the pool is
/// trimmed.
CUresult allocate(void** start, std::size_t bytes, Space space, bool from_pool = false);
CUresult trim_pool(CUctx_st& context, std::size_t keep);
/// Frees memory. Without a stream, it first waits for the whole context. With a stream, the memory counts as free at
/// once, and its bytes become invalid in stream order.
CUresult deallocate(void* start, Space space, std::optional<CUstream> stream = std::nullopt);

/// Copies like cudaMemcpyAsync: a copy is fully asynchronous only if it involves no pageable memory.
CUresult copy(void* to, const void* from, std::size_t bytes, CUstream stream);
CUresult set(void* to, int value, std::size_t bytes, CUstream stream);

}  // namespace fake
