#pragma once

#include <wire.pb.h>

#include <functional>
#include <memory>
#include <string>

#include "launch/bootstrap/setup_barrier.hpp"
#include "worker/runtime/process_hooks.hpp"

namespace weft::detail::worker {
class Worker;
}

namespace weft::detail::launch {

/// A worker that is a group of threads in the client's process. It leaves that process as it is: it does not exit,
/// change the folder, bind to CPUs or handle signals. Like its Worker, it is never destroyed.
class InProcessWorker final : worker::ProcessHooks {
 public:
  /// What the workers of one cluster have in common.
  struct Peers {
    std::size_t count;
    /// Called on a worker's network thread, and never after that worker's `close`.
    std::function<void(const std::string& why)> on_worker_lost;
    SetupBarrier setups{count};
  };

  /// Throws Error.
  [[nodiscard]] static InProcessWorker& start(wire::WorkerLaunch launch, std::shared_ptr<Peers> peers);

  [[nodiscard]] const std::string& name() const { return launch_.spec().name(); }
  [[nodiscard]] ThreadGroup thread_group() const override { return group_; }
  /// As in Worker.
  void close();
  void remove_files();
  /// After `close`: how many task threads have not exited.
  [[nodiscard]] std::size_t live_threads() const;

 private:
  InProcessWorker(wire::WorkerLaunch launch, std::shared_ptr<Peers> peers)
      : launch_{std::move(launch)}, peers_{std::move(peers)} {}

  [[nodiscard]] supervisor::ControlBlock& control_block() override { return *block_; }
  void end_worker(supervisor::ControlBlock::Phase phase, const std::string& reason) override;
  [[noreturn]] void exit_at_gpu_error(const std::string& error) override;
  void enter_folder(const std::string&, const std::string&) override {}
  [[nodiscard]] worker::Outcome run_setup(const std::function<worker::Outcome()>& setup) override;
  [[nodiscard]] std::uint64_t memory_used(std::uint64_t value_bytes) override { return value_bytes_ = value_bytes; }
  void attribute_usage(wire::Heartbeat& heartbeat) override;

  wire::WorkerLaunch launch_;
  std::shared_ptr<Peers> peers_;
  ThreadGroup group_ = new_thread_group();
  supervisor::SharedControlBlock block_;
  std::uint64_t value_bytes_ = 0;  // Used on the network thread.
  worker::Worker* worker_ = nullptr;
};

/// Ends the process without running static destructors, which must not run while tasks do.
[[noreturn]] void exit_beside_tasks(int status);

}  // namespace weft::detail::launch
