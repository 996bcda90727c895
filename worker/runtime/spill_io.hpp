#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/session/session.hpp"
#include "spill/store.hpp"
#include "worker/core/worker_core.hpp"
#include "worker/runtime/heap_trimmer.hpp"
#include "worker/runtime/process_hooks.hpp"

namespace weft::wire {
class WorkerLaunch;
}

namespace weft::detail::worker {

/// Measures a worker's memory, and carries values to disk and back as the core directs. One thread writes. A task
/// reads on its own thread, and one more thread reads the values that other processes ask for.
class SpillIo {
 public:
  SpillIo(Session& session, WorkerCore& core, ProcessHooks& process, const wire::WorkerLaunch& launch);
  /// Chooses the spill directory and starts the writer. Throws Error if the given directory is unusable.
  void start(const wire::WorkerLaunch& launch);
  /// Ends the threads, and removes the files. Call it without the lock, once the network thread has ended.
  void close();

  [[nodiscard]] spill::SpillStore& store() { return *store_; }
  [[nodiscard]] const std::string& directory() const { return store_->directory().path; }
  [[nodiscard]] std::uint64_t spilled_bytes() const { return store_->bytes(); }

  // Under the session's lock. `task` is the calling thread's task, or null.

  /// Queues the batch for the writer thread.
  void write(std::vector<SpillItem> batch);
  /// Blocks while memory is short and values are being written, unless the task is stopped.
  void await_room(Session::Lock& lock, const LocalTask* task);
  /// The value of a future that has one, read back if it is spilled. Nothing if it turns out to be lost.
  [[nodiscard]] std::optional<Value> load_value(Session::Lock& lock, FutureState& future, LocalTask* task);

  /// Reads a spilled value back, on any thread and without the lock. If that fails, it warns and returns nothing.
  [[nodiscard]] std::optional<Value> read(const Value& spilled);

  // On the network thread.

  /// Reads spilled results on the reader thread, and passes them in batches to `done` on the network thread.
  /// A result that could not be read is still spilled.
  void read_async(std::vector<Result> results, std::function<void(std::vector<Result>&)> done);
  /// Restarts the periodic measurements, which stop while the worker is idle.
  void resume_measuring();
  /// Stops reading from the scheduler for a moment if memory is short. Call it without the lock.
  void throttle_orders();

 private:
  void measure();
  void publish_spillable_bytes();

  Session& session_;
  WorkerCore& core_;
  ProcessHooks& process_;
  supervisor::ControlBlock& control_block_ = process_.control_block();
  std::string worker_name_;
  std::uint64_t memory_limit_;
  std::optional<spill::SpillStore> store_;
  HeapTrimmer trimmer_;
  EventLoop writer_;
  EventLoop reader_;
  std::atomic<Time> next_damage_warning_{};

  // Guarded by the session's lock.
  std::condition_variable_any io_done_;  // Notified after each write and read.
  bool orders_paused_ = false;

  // Used only on the network thread.
  bool reader_started_ = false;
  bool measuring_ = false;
  Time measured_at_{};
  Timer measure_timer_{session_.loop(), [this] { measure(); }};
  Timer resume_orders_timer_{session_.loop(), [this] { session_.link().connection()->pause_reading(false); }};
};

}  // namespace weft::detail::worker
