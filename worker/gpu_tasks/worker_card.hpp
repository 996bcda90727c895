#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "common/net/event_loop.hpp"
#include "common/protocol/messages.hpp"
#include "worker/gpu/kernel_compiler.hpp"
#include "worker/gpu_tasks/gpu_task.hpp"
#include "worker/gpu_tasks/upload_cache.hpp"

namespace weft::wire {
class Heartbeat;
}

namespace weft::detail {

/// A GPU worker's card: it gives tasks their streams, and brings values off the card on a thread of its own.
/// A process has at most one, which lasts as long as it does.
class WorkerCard {
 public:
  /// Ends the process, since CUDA cannot be used in it again. It is called on the thread of the task at fault.
  using Lost = std::function<void(const std::string& error)>;

  /// Throws Error if the card cannot be opened. `send_vitals` is called on the network thread when there is news.
  WorkerCard(EventLoop& network, const std::string& uuid, std::uint64_t memory_limit, Lost lost,
             std::function<void()> send_vitals);

  /// Null except in a GPU worker.
  [[nodiscard]] static WorkerCard* instance();

  [[nodiscard]] gpu::DeviceMemory& memory() { return device_.memory(); }
  [[nodiscard]] UploadCache& uploads() { return uploads_; }
  [[nodiscard]] gpu::KernelCompiler& compiler() { return compiler_; }

  /// Runs a task's code. One that `uses_gpu` gets a stream, which is awaited. Throws what the task or its stream did.
  void run(const Target& function, bool uses_gpu, const std::function<void()>& task);

  /// Copies the result's blocks off the card, and then calls `deliver` on the network thread. If they cannot be
  /// read, the result is absent.
  void copy_to_host(Result result, std::function<void(Result)> deliver);

  /// Never waits for the driver: the figures are those that the call before this one asked for.
  void fill_heartbeat(wire::Heartbeat& heartbeat);

 private:
  void run_on_stream(GpuTaskKind kind, const std::function<void()>& task);
  void prefetch();
  void measure();

  EventLoop& network_;
  std::string uuid_;
  Lost lost_;
  gpu::Device device_;
  gpu::Pipeline pipeline_{device_.memory().usage().limit / 2};
  UploadCache uploads_{device_.memory(), [this] { copier_.post([this] { prefetch(); }); }};
  gpu::KernelCompiler compiler_;
  std::atomic<bool> was_used_{false};  ///< By a task, since the last measurement.
  std::atomic<bool> measuring_{false};
  std::atomic<int> utilization_{-1};  ///< Negative while it is unknown.
  std::atomic<std::uint64_t> memory_used_{0};
  std::atomic<std::uint64_t> memory_total_{0};
  EventLoop copier_;
};

}  // namespace weft::detail
