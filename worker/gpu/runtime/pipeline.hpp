#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "worker/gpu/driver/context.hpp"

namespace weft::detail::gpu {

/// Lets weft's own tasks overlap on a GPU: the next task uploads its inputs and queues its kernels while the previous
/// task's kernels still run. Thread-safe. The context must be current when it is constructed.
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
  /// Waits until `bytes` fit into the budget, or until no other task has a reservation. Callers are served one at a
  /// time.
  [[nodiscard]] Reservation reserve(std::uint64_t bytes);

  /// Calls `launches`, and makes its work on `stream` start after the work of the previous call. If kernels overlapped
  /// on the GPU, all queued tasks would end together, and the GPU would idle until the next task was ready. Throws
  /// CudaError.
  void enqueue(Stream stream, const std::function<void()>& launches);

 private:
  const std::uint64_t budget_;
  std::mutex entry_mutex_;  ///< Held while waiting for the budget, so that small tasks cannot starve a large one.
  std::mutex budget_mutex_;
  std::condition_variable released_;
  std::uint64_t reserved_ = 0;

  std::mutex order_mutex_;
  Event last_work_ended_ = make_event();
};

}  // namespace weft::detail::gpu
