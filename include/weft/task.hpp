#pragma once

#include <string>

#include <weft/client.hpp>

/// What a running task can do.
namespace weft {

/// A client for submitting children. Throws Error outside a worker.
[[nodiscard]] WEFT_API Client get_client();

/// Gives the task's slots up, so that others compute while it blocks outside weft. Waiting on a future does this by
/// itself. It does nothing in a task that has seceded already, or outside a task. A task may end while seceded.
WEFT_API void secede();

/// Waits until the task has its slots again. It does nothing in a task that has not seceded, or outside a task.
WEFT_API void rejoin();

/// Secedes until the end of the scope. Inside another secession it does nothing.
class WEFT_API Seceded {
 public:
  Seceded();
  Seceded(const Seceded&) = delete;
  Seceded& operator=(const Seceded&) = delete;
  ~Seceded();

 private:
  bool outermost_;
};

namespace this_task {

/// Throws Error outside a worker.
[[nodiscard]] WEFT_API std::string worker_name();

/// How many earlier tries of this task threw, timed out, crashed or were lost with their worker.
/// Throws Error outside a task.
[[nodiscard]] WEFT_API int attempt();

/// True once the task is cancelled or has timed out. It then has 5 s to end before its process is replaced.
/// False outside a task.
[[nodiscard]] WEFT_API bool stop_requested();

}  // namespace this_task
}  // namespace weft
