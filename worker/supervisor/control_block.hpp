#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/ids.hpp"
#include "common/os/file_descriptor.hpp"

namespace weft::detail::supervisor {

/// The variable that tells a process that it is a worker. Its value is the descriptor of its board.
inline constexpr const char* worker_variable = "WEFT_WORKER_FD";

/// Text in shared memory. The other side may have been overwritten by a task, so reading trusts nothing.
template <std::size_t Capacity>
struct SharedText {
  /// Safe in a signal handler. What does not fit is left out.
  void append(std::string_view text) { size += text.copy(bytes.data() + view().size(), Capacity - view().size()); }
  [[nodiscard]] std::string_view view() const { return {bytes.data(), size < Capacity ? size : Capacity}; }

  std::size_t size;
  std::array<char, Capacity> bytes;
};

/// Memory that a worker shares with its supervisor, which reads it after the worker's death. It starts as zeros.
/// It also carries the worker's settings, which keeps the token out of its arguments and environment.
struct ControlBlock {
  enum class Phase : std::uint32_t {
    starting,  ///< It has not reached weft::init.
    joining,
    serving,
    ends_for_good,  ///< The cluster has ended, or it is drained.
    ends_to_be_replaced,
    ends_refused,  ///< A new process would fare no better.
  };

  /// What one thread is running. All are zero while it waits or is idle.
  struct RunningTask {
    std::atomic<TaskPath> path;
    std::atomic<TaskPath> position;
  };
  static constexpr std::size_t slot_count = 16384;

  std::atomic<Phase> phase;
  SharedText<4096> last_words;
  std::atomic<std::uint64_t> command_bytes;  ///< The memory of the programs that its tasks run with weft::exec.
  std::atomic<std::uint64_t>
      spillable_bytes;  ///< Of its memory, what it can still put on disk. That is no reason to kill it.
  std::atomic<std::uint32_t> has_spilled;  ///< So it may leave files behind.
  SharedText<4096> spill_place;            ///< Where it makes its spill folder.

  std::atomic<std::uint32_t> crash_claimed;  ///< By the first thread to crash.
  std::atomic<std::uint32_t> signal_came_from_outside;
  RunningTask culprit;
  SharedText<4096> card_error;  ///< Why its GPU could not be used any more, if that is why it ended.
  SharedText<32768> backtrace;  ///< One frame a line: module, offset in hex and symbol, with tabs between.

  SharedText<65536> launch;  ///< A wire::Launch.
  std::atomic<std::uint32_t> slots_used;
  std::array<RunningTask, slot_count> slots;
};

/// A mapping of a board.
class SharedControlBlock {
 public:
  /// A new one. It has no name in any file system, so nothing is left behind. Throws Error.
  SharedControlBlock();
  /// One that was inherited. Throws Error.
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
