#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/ids.hpp"
#include "common/os/file_descriptor.hpp"

namespace weft::detail::supervisor {

/// The environment variable that makes a process a worker. Its value is the descriptor of the worker's control block.
inline constexpr const char* worker_variable = "WEFT_WORKER_FD";

/// A string in shared memory. A faulty task may have overwritten `size`, so every access clamps it.
template <std::size_t Capacity>
struct SharedText {
  /// Appends as much of `text` as fits. Safe in a signal handler.
  void append(std::string_view text) { size += text.copy(bytes.data() + view().size(), Capacity - view().size()); }
  [[nodiscard]] std::string_view view() const { return {bytes.data(), size < Capacity ? size : Capacity}; }

  std::size_t size;
  std::array<char, Capacity> bytes;
};

/// The memory that a worker shares with its supervisor. It starts as zeros. The supervisor writes `launch`, and the
/// worker writes the rest, which the supervisor can still read after the worker has died.
struct ControlBlock {
  /// How far the worker has come, in order. The worker sets one of the last three when it exits deliberately.
  enum class Phase : std::uint32_t {
    starting,  ///< The program has not reached weft::init.
    joining,   ///< The worker is connecting to the scheduler.
    serving,
    finished,       ///< The cluster has shut down, or the worker was drained.
    needs_restart,  ///< The worker cannot continue, but a new process can.
    refused,        ///< The worker cannot continue, and a new process would fail in the same way.
  };

  /// The task that one thread is running. Both fields are zero while the thread waits or is idle.
  struct RunningTask {
    std::atomic<TaskPath> path;
    std::atomic<TaskPath> position;
  };
  static constexpr std::size_t max_threads = 16384;

  std::atomic<Phase> phase;
  /// Why the worker exited, if it did so deliberately.
  SharedText<4096> exit_reason;
  /// The memory of the commands that the worker's tasks run with weft::exec.
  std::atomic<std::uint64_t> command_bytes;
  /// The part of the worker's memory that it can still spill, which does not count toward killing it.
  std::atomic<std::uint64_t> spillable_bytes;
  /// Set before the worker's first spill, after which it may leave files behind.
  std::atomic<std::uint32_t> has_spilled;
  /// The directory in which the worker creates its spill folder.
  SharedText<4096> local_directory;

  /// Set by the first thread that crashes, so that only that thread records its crash.
  std::atomic<std::uint32_t> crash_claimed;
  /// Set if the fatal signal was sent by another process.
  std::atomic<std::uint32_t> signal_came_from_outside;
  /// The task that was running on the thread that crashed.
  RunningTask crashed_task;
  /// The CUDA error that made the GPU unusable, if that is why the worker exited.
  SharedText<4096> gpu_error;
  /// One frame on each line: its module's first address and its own, in hex, and the module's path, with spaces
  /// between.
  SharedText<32768> backtrace;
  /// Set if a sanitizer ended the process.
  std::atomic<std::uint32_t> stopped_by_sanitizer;
  /// The file that has the sanitizer's report. Empty if that went to standard error.
  SharedText<4096> sanitizer_log;

  /// A serialized wire::WorkerLaunch. Passing it here keeps the token out of the worker's arguments and environment.
  SharedText<65536> launch;
  /// The number of entries of `running_tasks` that have been given to threads.
  std::atomic<std::uint32_t> running_tasks_used;
  std::array<RunningTask, max_threads> running_tasks;
};

/// Maps a ControlBlock into this process.
class SharedControlBlock {
 public:
  /// Creates a block. It has no name in any file system, so nothing is left behind. Throws Error.
  SharedControlBlock();
  /// Maps the block that a worker inherited from its supervisor. Throws Error.
  explicit SharedControlBlock(FileDescriptor descriptor);
  SharedControlBlock(const SharedControlBlock&) = delete;
  SharedControlBlock& operator=(const SharedControlBlock&) = delete;
  ~SharedControlBlock();

  ControlBlock& operator*() const { return *block_; }
  ControlBlock* operator->() const { return block_; }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

 private:
  FileDescriptor descriptor_;
  ControlBlock* block_;
};

}  // namespace weft::detail::supervisor
