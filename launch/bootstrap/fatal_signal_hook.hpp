#pragma once

#include <functional>

#include "common/os/thread_group.hpp"

namespace weft::detail::launch {

/// While this object lives, a signal that would end the process first runs `action`, on another thread and for at most
/// five seconds. The process then dies of that signal. Signals that the program handles or ignores, now or later, are
/// not affected.
class FatalSignalHook {
 public:
  explicit FatalSignalHook(std::function<void()> action);
  FatalSignalHook(const FatalSignalHook&) = delete;
  FatalSignalHook& operator=(const FatalSignalHook&) = delete;
  ~FatalSignalHook();

  /// For an action: the signal that has come.
  [[nodiscard]] static int signal();
  /// For an action: the group of the thread that has crashed, or `none` if the signal is not that of a crash.
  [[nodiscard]] static ThreadGroup crashed_group();

 private:
  std::function<void()> action_;
};

}  // namespace weft::detail::launch
