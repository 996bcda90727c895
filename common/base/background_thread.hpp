#pragma once

#include <functional>
#include <memory>

#include "common/base/time.hpp"

namespace weft::detail {

/// Runs jobs that may block for ever, such as writes to a network file system, in order and on a thread of their own.
/// Nobody joins that thread, so a job must own all that it uses. Copies share the thread, which ends after its last job
/// once the last copy is gone. Thread-safe.
class BackgroundThread {
 public:
  /// The thread starts with the first job. `name` has at most 15 characters.
  explicit BackgroundThread(const char* name);

  /// Throws std::system_error if the system refuses a thread.
  void post(std::function<void()> job) const;
  /// Waits for the jobs that have been posted so far. Returns false if they take longer than `timeout`.
  bool wait(Duration timeout) const;  // NOLINT(modernize-use-nodiscard): callers may go on either way.

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace weft::detail
