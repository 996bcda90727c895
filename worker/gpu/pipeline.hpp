#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "worker/gpu/context.hpp"

namespace weft::detail::gpu {

/// Coordinates weft's own tasks that use a GPU at the same time, so that the next one uploads its inputs and queues its
/// kernels while those of the one before still run. Thread-safe. It is made inside the context.
class Pipeline {
  struct Release {
    std::uint64_t bytes;
    void operator()(Pipeline* pipeline) const;
  };

 public:
  using Reservation = std::unique_ptr<Pipeline, Release>;

  /// Tasks overlap only while together they need no more than `memory_budget` bytes of the GPU.
  explicit Pipeline(std::uint64_t memory_budget) : budget_{memory_budget} {}

  [[nodiscard]] std::uint64_t memory_budget() const { return budget_; }
  /// Waits until `bytes` more fit the budget, or no other task holds any. Callers are served one at a time.
  [[nodiscard]] Reservation reserve(std::uint64_t bytes);

  /// Calls `launches`, whose work on `stream` starts when that of the call before this one ends. Left to overlap on the
  /// GPU, all queued tasks would end together, and it would idle until the next one was ready. Throws CudaError.
  void enqueue(Stream stream, const std::function<void()>& launches);

 private:
  const std::uint64_t budget_;
  std::mutex entry_mutex_;  ///< Held while waiting, so that small tasks cannot keep a large one out.
  std::mutex budget_mutex_;
  std::condition_variable released_;
  std::uint64_t reserved_ = 0;

  std::mutex order_mutex_;
  Event last_work_ended_ = make_event();
};

}  // namespace weft::detail::gpu
