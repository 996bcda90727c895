#pragma once

#include <atomic>
#include <cstdint>

/// A child that the user's code makes with `fork` has a copy of weft's state, but none of its threads.
namespace weft::detail {

/// Makes forked children drop this socket or pipe, as `exec` would, so that its other end sees it close when this
/// process ends. There is no need to undo this before closing the descriptor.
void close_on_fork(int descriptor);

/// Remembers the process in which it was constructed. `is_current` makes no system call.
class OwningProcess {
 public:
  OwningProcess();

  /// False in a forked child.
  [[nodiscard]] bool is_current() const { return depth_ == fork_depth.load(std::memory_order_relaxed); }

 private:
  static std::atomic<std::uint32_t> fork_depth;

  std::uint32_t depth_;
};

}  // namespace weft::detail
