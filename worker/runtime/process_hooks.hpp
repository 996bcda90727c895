#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "common/os/thread_group.hpp"
#include "worker/core/tasks/local_task.hpp"
#include "worker/supervisor/control_block.hpp"

namespace weft::wire {
class Heartbeat;
}

namespace weft::detail::worker {

/// Everything that a worker does to its process as a whole, or learns from it. Usually the process is the worker's own.
/// With WEFT_IN_PROCESS it is shared with the client and the other workers.
class ProcessHooks {
 public:
  [[nodiscard]] virtual supervisor::ControlBlock& control_block() = 0;
  /// `none` if the process is the worker's own.
  [[nodiscard]] virtual ThreadGroup thread_group() const = 0;

  /// The worker cannot or need not continue. It is called on the network thread, and may not return.
  virtual void end_worker(supervisor::ControlBlock::Phase phase, const std::string& reason) = 0;
  /// The process cannot use CUDA again, and exits.
  [[noreturn]] virtual void exit_at_gpu_error(const std::string& error) = 0;
  /// Makes the client's folder the working folder.
  virtual void enter_folder(const std::string& folder, const std::string& worker_name) = 0;
  /// Runs the code of a setup, on its task thread and without the session's lock.
  [[nodiscard]] virtual Outcome run_setup(const std::function<Outcome()>& setup) = 0;

  /// The memory that counts toward the worker's limit, when the values that it could spill take `value_bytes`.
  [[nodiscard]] virtual std::uint64_t memory_used(std::uint64_t value_bytes) = 0;
  /// Turns the memory and CPU time of the process, which the heartbeat has, into those of the worker.
  virtual void attribute_usage(wire::Heartbeat& heartbeat) = 0;

 protected:
  ~ProcessHooks() = default;
};

}  // namespace weft::detail::worker
