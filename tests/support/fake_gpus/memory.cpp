#include "tests/support/fake_gpus/memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "tests/support/fake_gpus/engine.hpp"

namespace fake {
namespace {

struct Region {
  std::size_t bytes;
  Space space;
  CUcontext context;
  bool from_pool;
  bool freed = false;
};

struct Regions {
  std::mutex mutex;
  std::map<const char*, Region, std::greater<>> by_start;
};

Regions& regions() {
  static auto* const all = new Regions;
  return *all;
}

CUresult discard(void* start) {
  const std::lock_guard lock{regions().mutex};
  regions().by_start.erase(static_cast<const char*>(start));
  std::free(start);
  return CUDA_SUCCESS;
}

}  // namespace

Space space_of(const void* start, std::size_t bytes) {
  const std::lock_guard lock{regions().mutex};
  const auto* first = static_cast<const char*>(start);
  const auto found = regions().by_start.lower_bound(first);
  if (found == regions().by_start.end()) return Space::pageable;
  return static_cast<std::size_t>(first - found->first) + bytes <= found->second.bytes ? found->second.space
                                                                                       : Space::pageable;
}

std::span<const char> device_region_of(const void* address) {
  const std::lock_guard lock{regions().mutex};
  const auto found = regions().by_start.lower_bound(static_cast<const char*>(address));
  if (found == regions().by_start.end() || found->second.space != Space::device) return {};
  return {found->first, found->second.bytes};
}

CUresult trim_pool(CUctx_st& context, std::size_t keep) {
  const std::lock_guard lock{regions().mutex};
  const std::size_t released =
      context.pool_reserved - std::clamp<std::size_t>(keep, context.pool_used, context.pool_reserved);
  context.pool_reserved -= released;
  context.allocated -= released;
  return CUDA_SUCCESS;
}

CUresult allocate(void** start, std::size_t bytes, Space space, bool from_pool) {
  if (const CUresult failure = status()) return failure;
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  CUctx_st& context = *current();
  const std::lock_guard lock{regions().mutex};
  const std::size_t fresh = bytes - (from_pool ? std::min(bytes, context.pool_reserved - context.pool_used) : 0);
  if (space == Space::device && fresh > context.gpu->memory_bytes - context.allocated) return CUDA_ERROR_OUT_OF_MEMORY;
  if (::posix_memalign(start, 256, bytes) != 0) return CUDA_ERROR_OUT_OF_MEMORY;
  if (space == Space::device) context.allocated += fresh;
  if (from_pool) {
    context.pool_reserved += fresh;
    context.pool_used += bytes;
  }
  std::memset(*start, 0xcd, std::min<std::size_t>(bytes, 1 << 16));
  regions().by_start.emplace(static_cast<const char*>(*start), Region{bytes, space, &context, from_pool});
  return CUDA_SUCCESS;
}

CUresult deallocate(void* start, Space space, std::optional<CUstream> stream) {
  if (const CUresult failure = stream ? status() : synchronize_context()) return failure;
  {
    const std::lock_guard lock{regions().mutex};
    const auto found = regions().by_start.find(static_cast<const char*>(start));
    if (found == regions().by_start.end() || found->second.space != space || found->second.freed)
      return CUDA_ERROR_INVALID_VALUE;
    found->second.freed = true;
    CUctx_st& context = *found->second.context;
    if (space == Space::device)
      (found->second.from_pool ? context.pool_used : context.allocated) -= found->second.bytes;
  }
  return stream ? enqueue(*stream, [start] { return discard(start); }) : discard(start);
}

CUresult copy(void* to, const void* from, std::size_t bytes, CUstream stream) {
  if (bytes == 0) return status();
  const Space source = space_of(from, bytes);
  const Space target = space_of(to, bytes);
  if (!to || !from || source != space_of(from, 1) || target != space_of(to, 1)) return CUDA_ERROR_INVALID_VALUE;
  std::shared_ptr<const std::string> staged;
  if (source == Space::pageable && target == Space::device)
    staged = std::make_shared<std::string>(static_cast<const char*>(from), bytes);
  Marker end;
  const auto work = [=] {
    if (space_of(to, bytes) != target || (!staged && space_of(from, bytes) != source))
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    std::memcpy(to, staged ? staged->data() : from, bytes);
    return CUDA_SUCCESS;
  };
  if (const CUresult failure = enqueue(stream, work, {}, &end)) return failure;
  return !staged && (source == Space::pageable || target == Space::pageable) ? wait_for(end, true) : CUDA_SUCCESS;
}

CUresult set(void* to, int value, std::size_t bytes, CUstream stream) {
  if (const CUresult failure = status(); failure || bytes == 0) return failure;
  if (space_of(to, bytes) == Space::pageable) return CUDA_ERROR_INVALID_VALUE;
  return enqueue(stream, [=] {
    if (space_of(to, bytes) == Space::pageable) return CUDA_ERROR_ILLEGAL_ADDRESS;
    std::memset(to, value, bytes);
    return CUDA_SUCCESS;
  });
}

}  // namespace fake
