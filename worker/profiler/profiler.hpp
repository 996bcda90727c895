#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/time.hpp"

namespace weft::detail::profiler {

/// Samples a worker's stacks for as long as it is asked to, on a thread of its own. Before and after that it has no
/// thread, timer or open file.
class Profiler {
 public:
  /// `worker` is as in RegisteredThread. `send` is called on the profiler's thread, a few times a second, with an
  /// encoded StackProfile of the time since the last call. It must not block.
  Profiler(const void* worker, std::function<void(std::string)> send);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  /// Does not wait for the thread, which may be reading from a slow file system, but `send` is not called afterwards.
  ~Profiler();

  /// Samples for at least this long from now, up to a minute. Call it on the worker's network thread.
  void sample_for(Duration duration);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace weft::detail::profiler
