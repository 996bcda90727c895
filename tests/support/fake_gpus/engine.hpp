#pragma once

#include <cuda.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "tests/support/fake_gpus/node.hpp"

/// Contexts, streams and events. Each stream is a thread, so work really is unfinished when a call returns.
namespace fake {

struct Queue;

/// A point in a stream: it is reached when `count` pieces of work are done.
struct Marker {
  std::shared_ptr<Queue> queue{};
  std::uint64_t count = 0;
};

/// A piece of work, which runs on its stream's thread. A failure becomes the context's sticky error.
using Work = std::function<CUresult()>;

}  // namespace fake

struct CUctx_st {
  const fake::Gpu* gpu = nullptr;
  int ordinal = 0;
  std::atomic<int> references = 0;
  int lock = -1;
  std::atomic<CUresult> sticky = CUDA_SUCCESS;
  std::atomic<std::size_t> allocated = 0;  ///< Bytes in use, including all that the pool has reserved.
  std::atomic<std::size_t> pool_reserved = 0, pool_used = 0;
  std::vector<std::shared_ptr<fake::Queue>> queues;  ///< The first queue is the default stream.
};

struct CUevent_st {
  using Clock = std::chrono::steady_clock;
  bool timed = true;
  fake::Marker marker{};
  std::shared_ptr<Clock::time_point> time{};
};

namespace fake {

/// The primary context of a valid ordinal.
[[nodiscard]] CUcontext primary(int ordinal);
[[nodiscard]] CUcontext& current();
CUresult retain(CUcontext context);
CUresult release(CUcontext context);

/// Returns the error with which any call that needs a context would fail now, or CUDA_SUCCESS.
[[nodiscard]] CUresult status();

/// Each of the functions below checks status() first.
CUresult create_stream(CUstream* stream, bool blocking);
CUresult destroy_stream(CUstream stream);
CUresult enqueue(CUstream stream, Work work, const Marker& after = {}, Marker* end = nullptr);
CUresult record(CUevent event, CUstream stream);
[[nodiscard]] Marker marker_of(CUevent event);
/// Waits until the marker is reached. If `block` is false, returns CUDA_ERROR_NOT_READY instead of waiting.
CUresult wait_for(const Marker& marker, bool block);
CUresult synchronize_stream(CUstream stream, bool block);
CUresult synchronize_context();

}  // namespace fake
