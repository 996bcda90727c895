#pragma once

#include <cstdint>
#include <vector>

#include "client/symbols/symbolizer.hpp"
#include "worker/profiler/thread_snapshot.hpp"

namespace weft::detail::profiler {

struct CallStack {
  /// Innermost first. Each lies within the instruction that its frame is executing.
  std::vector<std::uintptr_t> addresses;
  bool is_cut = false;  ///< Outer frames are missing.
};

/// Turns snapshots into call stacks with libdw, by the tables that exceptions use, so code needs no frame pointers.
/// The stack of a task ends at that task, even if it runs on its parent's thread.
class Unwinder {
 public:
  static constexpr std::size_t max_frames = 256;

  /// Both must outlive the unwinder, and `symbolizer` can serve no other. Throws Error.
  Unwinder(Symbolizer& symbolizer, const OwnMemory& memory);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;

  [[nodiscard]] CallStack unwind(const ThreadSnapshot& snapshot);

 private:
  struct Walk;

  Symbolizer& symbolizer_;
  const OwnMemory& memory_;
  Walk* walk_ = nullptr;  // The one in progress, for libdw's callbacks.
};

}  // namespace weft::detail::profiler
