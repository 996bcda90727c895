#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <memory>

#include "worker/profiler/thread_snapshot.hpp"

namespace weft::detail::profiler {

/// Has a running thread take a snapshot of itself, in the handler of a signal.
///
/// A signal that is sent may arrive just after the thread has gone to sleep, and its system call would then fail with
/// EINTR. So the signal comes from a timer on the thread's own CPU time, which the kernel raises only as the thread
/// returns to its own code. The handler takes no lock and allocates nothing.
class SnapshotRequest {
 public:
  /// Programs seldom use it, and both debuggers and programs without a handler ignore it.
  static constexpr int signal = SIGURG;

  enum class Clock : std::uint8_t {
    /// Counts the time in system calls too. Old kernels may raise its signal in the middle of one.
    all_cpu_time,
    user_time,
  };

  /// The clock that sees the most without interrupting system calls on this kernel.
  [[nodiscard]] static Clock best_clock();
  /// Installs the handler, which then stays. Returns false if the program has its own.
  [[nodiscard]] static bool install_handler();

  /// Null if the thread has ended or blocks the signal, or if too many requests are open. `memory` must outlive the
  /// request.
  [[nodiscard]] static std::unique_ptr<SnapshotRequest> start(pid_t thread, Clock clock, const OwnMemory& memory);
  SnapshotRequest(const SnapshotRequest&) = delete;
  SnapshotRequest& operator=(const SnapshotRequest&) = delete;
  ~SnapshotRequest();

  /// Null until the thread has answered.
  [[nodiscard]] const ThreadSnapshot* result() const;

  struct Slot;

 private:
  explicit SnapshotRequest(Slot& slot) : slot_{slot} {}

  Slot& slot_;
  int timer_ = -1;
};

}  // namespace weft::detail::profiler
