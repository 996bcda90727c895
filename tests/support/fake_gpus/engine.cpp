#include "tests/support/fake_gpus/engine.hpp"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

namespace fake {

/// The state of one stream.
struct Queue {
  struct Item {
    Work work;
    std::vector<Marker> after;
  };

  CUcontext context = nullptr;
  bool blocking = true;  ///< Whether this stream and the default stream wait for each other.
  bool started = false;
  bool destroyed = false;
  std::deque<Item> items{};
  std::uint64_t enqueued = 0;
  std::uint64_t done = 0;
};

namespace {

struct Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<CUctx_st> contexts = std::deque<CUctx_st>(devices().size());
};

Shared& shared() {
  static auto* const state = new Shared;
  return *state;
}

bool is_reached(const Marker& marker) { return !marker.queue || marker.queue->done >= marker.count; }

std::shared_ptr<Queue> queue_of(CUstream stream) {
  const auto& queues = current()->queues;
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return queues.front();
  if (stream == CU_STREAM_PER_THREAD) {
    thread_local const auto own = current()->queues.emplace_back(std::make_shared<Queue>(Queue{.context = current()}));
    return own;
  }
  for (const CUctx_st& context : shared().contexts) {
    for (const auto& queue : context.queues) {
      if (reinterpret_cast<CUstream>(queue.get()) == stream && !queue->destroyed) return queue;
    }
  }
  return nullptr;
}

/// Returns the earlier work that new work on `queue` implicitly waits for.
std::vector<Marker> implied_markers(const Queue& queue) {
  const auto& queues = queue.context->queues;
  std::vector<Marker> markers;
  for (const auto& other : queues) {
    const bool linked = &queue == queues.front().get() ? other->blocking : queue.blocking && other == queues.front();
    if (linked || other.get() == &queue) markers.push_back({other, other->enqueued});
  }
  return markers;
}

CUresult run(const Work& work, const Gpu& gpu) {
  const Fault fault = gpu.fault();
  if (fault == Fault::unavailable || fault == Fault::no_start) return CUDA_ERROR_LAUNCH_FAILED;
  if (fault == Fault::crash) std::abort();
  while (gpu.fault() == Fault::hung) std::this_thread::sleep_for(std::chrono::milliseconds{100});
  return work ? work() : CUDA_SUCCESS;
}

void serve(const std::shared_ptr<Queue>& queue) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  CUctx_st& context = *queue->context;
  std::unique_lock lock{shared().mutex};
  while (true) {
    shared().changed.wait(lock, [&] {
      return queue->items.empty() ? queue->destroyed : std::ranges::all_of(queue->items.front().after, is_reached);
    });
    if (queue->items.empty()) break;
    const Work work = std::move(queue->items.front().work);
    queue->items.pop_front();
    lock.unlock();
    const CUresult result = context.sticky == CUDA_SUCCESS ? run(work, *context.gpu) : CUDA_SUCCESS;
    lock.lock();
    if (result != CUDA_SUCCESS) context.sticky = result;
    ++queue->done;
    shared().changed.notify_all();
  }
  std::erase(context.queues, queue);
}

CUresult wait_for_all(std::unique_lock<std::mutex>& lock, const std::vector<Marker>& markers, bool block) {
  const auto over = [&] { return status() != CUDA_SUCCESS || std::ranges::all_of(markers, is_reached); };
  if (!block && !over()) return CUDA_ERROR_NOT_READY;
  shared().changed.wait(lock, over);
  return status();
}

}  // namespace

CUcontext primary(int ordinal) {
  const std::lock_guard lock{shared().mutex};
  CUctx_st& context = shared().contexts.at(ordinal);
  if (!context.gpu) {
    context.gpu = devices().at(ordinal);
    context.ordinal = ordinal;
    context.queues.push_back(std::make_shared<Queue>(Queue{.context = &context}));
  }
  return &context;
}

CUcontext& current() {
  thread_local CUcontext context = nullptr;
  return context;
}

CUresult retain(CUcontext context) {
  const std::lock_guard lock{shared().mutex};
  if (context->references == 0) {
    if (context->gpu->fault() == Fault::unavailable) return CUDA_ERROR_DEVICE_UNAVAILABLE;
    if (!option("EXCLUSIVE").empty()) {
      context->lock = context->gpu->lock();
      if (context->lock < 0) return CUDA_ERROR_DEVICE_UNAVAILABLE;
    }
  }
  ++context->references;
  return CUDA_SUCCESS;
}

CUresult release(CUcontext context) {
  const std::lock_guard lock{shared().mutex};
  if (context->references == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--context->references == 0 && context->lock >= 0) ::close(context->lock);
  return CUDA_SUCCESS;
}

CUresult status() {
  if (!current()) return CUDA_ERROR_INVALID_CONTEXT;
  return current()->references == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : current()->sticky.load();
}

CUresult create_stream(CUstream* stream, bool blocking) {
  if (const CUresult failure = status()) return failure;
  const std::lock_guard lock{shared().mutex};
  current()->queues.push_back(std::make_shared<Queue>(Queue{.context = current(), .blocking = blocking}));
  *stream = reinterpret_cast<CUstream>(current()->queues.back().get());
  return CUDA_SUCCESS;
}

CUresult destroy_stream(CUstream stream) {
  if (const CUresult failure = status()) return failure;
  const std::lock_guard lock{shared().mutex};
  const auto queue = queue_of(stream);
  if (!queue || queue == current()->queues.front()) return CUDA_ERROR_INVALID_HANDLE;
  queue->destroyed = true;
  if (!queue->started) std::erase(queue->context->queues, queue);
  shared().changed.notify_all();
  return CUDA_SUCCESS;
}

CUresult enqueue(CUstream stream, Work work, const Marker& after, Marker* end) {
  if (const CUresult failure = status()) return failure;
  const std::lock_guard lock{shared().mutex};
  const auto queue = queue_of(stream);
  if (!queue) return CUDA_ERROR_INVALID_HANDLE;
  queue->items.push_back({std::move(work), implied_markers(*queue)});
  queue->items.back().after.push_back(after);
  ++queue->enqueued;
  if (end) *end = {queue, queue->enqueued};
  if (!std::exchange(queue->started, true)) std::thread{serve, queue}.detach();
  shared().changed.notify_all();
  return CUDA_SUCCESS;
}

CUresult record(CUevent event, CUstream stream) {
  if (!event) return CUDA_ERROR_INVALID_HANDLE;
  Work stamp;
  if (event->timed) {
    event->time = std::make_shared<CUevent_st::Clock::time_point>();
    stamp = [time = event->time] {
      *time = CUevent_st::Clock::now();
      return CUDA_SUCCESS;
    };
  }
  return enqueue(stream, stamp, {}, &event->marker);
}

Marker marker_of(CUevent event) {
  const std::lock_guard lock{shared().mutex};
  return event->marker;
}

CUresult wait_for(const Marker& marker, bool block) {
  std::unique_lock lock{shared().mutex};
  return wait_for_all(lock, {marker}, block);
}

CUresult synchronize_stream(CUstream stream, bool block) {
  if (const CUresult failure = status()) return failure;
  std::unique_lock lock{shared().mutex};
  const auto queue = queue_of(stream);
  if (!queue) return CUDA_ERROR_INVALID_HANDLE;
  if (queue == current()->queues.front()) return wait_for_all(lock, implied_markers(*queue), block);
  return wait_for_all(lock, {{queue, queue->enqueued}}, block);
}

CUresult synchronize_context() {
  if (const CUresult failure = status()) return failure;
  std::unique_lock lock{shared().mutex};
  std::vector<Marker> markers;
  for (const auto& queue : current()->queues) markers.push_back({queue, queue->enqueued});
  return wait_for_all(lock, markers, true);
}

}  // namespace fake
