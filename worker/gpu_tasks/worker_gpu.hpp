#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "common/net/event_loop.hpp"
#include "common/protocol/messages.hpp"
#include "worker/gpu/compiler/kernel_compiler.hpp"
#include "worker/gpu_tasks/device_copy_cache.hpp"
#include "worker/gpu_tasks/gpu_task.hpp"

namespace weft::wire {
class Heartbeat;
}

namespace weft::detail::gpu_tasks {

/// The GPU of a worker process. It runs tasks on their streams, and copies values to the host on its own thread. A
/// process has at most one WorkerGpu, which is never destroyed.
class WorkerGpu {
 public:
  /// Called after a sticky error, on the thread of the failed task. It must end the process, which cannot use CUDA
  /// again.
  using FatalErrorHandler = std::function<void(const std::string& error)>;

  /// Throws Error if the GPU cannot be opened. `send_heartbeat` is called on the network thread whenever the kernel
  /// compiler's status changes.
  WorkerGpu(EventLoop& network, const std::string& uuid, std::uint64_t memory_limit, FatalErrorHandler on_fatal_error,
            std::function<void()> send_heartbeat);

  /// Returns null unless this process is a GPU worker.
  [[nodiscard]] static WorkerGpu* instance();

  [[nodiscard]] gpu::DeviceMemory& memory() { return device_.memory(); }
  [[nodiscard]] DeviceCopyCache& device_copies() { return device_copies_; }
  [[nodiscard]] gpu::KernelCompiler& compiler() { return compiler_; }

  /// How a task uses the GPU.
  struct Use {
    Target function;
    bool uses_gpu;
    bool shares_gpu;
    /// Set for a borrower, which first waits for the lenders' work, so that an error in that is not taken for its own.
    std::function<void()> on_drained;
  };
  /// Runs a task's code. If it uses the GPU, the task gets a stream, and the call waits for that stream. Throws the
  /// task's exception or the stream's error.
  void run(const Use& use, const std::function<void()>& task);

  /// Copies the result's blocks off the GPU, and then calls `deliver` on the network thread. If they cannot be
  /// read, the result is absent.
  void copy_to_host(Result result, std::function<void(Result)> deliver);

  /// Adds the GPU's figures to a heartbeat. It never waits for the driver, so the figures are those that the previous
  /// call requested.
  void fill_heartbeat(wire::Heartbeat& heartbeat);

 private:
  void run_on_stream(const Use& use, const std::function<void()>& task);
  void prefetch();
  void measure();

  EventLoop& network_;
  std::string uuid_;
  FatalErrorHandler on_fatal_error_;
  gpu::Device device_;
  gpu::Pipeline pipeline_{device_.memory().usage().limit / 2};
  DeviceCopyCache device_copies_{device_.memory(), [this] { copier_.post([this] { prefetch(); }); }};
  gpu::KernelCompiler compiler_;
  std::atomic<bool> was_used_{false};  ///< Whether a task has used the GPU since the last measurement.
  std::atomic<bool> measuring_{false};
  std::atomic<int> utilization_{-1};  ///< In per cent, or negative while unknown.
  std::atomic<std::uint64_t> memory_used_{0};
  std::atomic<std::uint64_t> memory_total_{0};
  /// The thread that makes driver calls which may block: downloads, prefetches and measurements.
  EventLoop copier_;
};

}  // namespace weft::detail::gpu_tasks
