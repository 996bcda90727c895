#pragma once

#include <unistd.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "worker/supervisor/output_tail.hpp"

namespace weft::detail::supervisor {

/// Copies all of the workers' output to this process's standard output and error, and keeps its tail for the dashboard.
/// Each stream has its own thread, so a stalled reader blocks only the tasks that print to that stream. The pipes
/// outlive a worker process, so the output that precedes a crash is never lost. The names of tasks, which workers put
/// into the pipes, go only to the dashboard.
class OutputRelay {
 public:
  /// `on_output` is called on a relay thread when the first output since the last `take` arrives. Throws Error.
  OutputRelay(const std::vector<std::string>& workers, std::function<void()> on_output);
  /// Writes the remaining output. Whatever a stalled reader does not accept goes to a file, which the log names.
  ~OutputRelay();

  /// The worker's descriptors 1 and 2, for `Command::descriptors`.
  [[nodiscard]] std::map<int, int> descriptors_for(const std::string& worker) const;
  /// The value of `output_pipes_variable` for the worker.
  [[nodiscard]] std::string pipes_of(const std::string& worker) const;

  /// Returns the tail of what each worker has written since the last call.
  [[nodiscard]] std::map<std::string, OutputTail> take();

  /// Returns the end of what the worker has written to its standard error since the last call. Any thread may call it.
  [[nodiscard]] std::string take_errors(const std::string& worker);

  /// Waits until all output so far has been written, or until a reader accepts nothing for `timeout`. Any thread may
  /// call it.
  void flush(Duration timeout) const;

 private:
  struct Tails;
  class Channel;

  // These are shared pointers, since a thread that is stuck in a write is detached and keeps using them.
  std::shared_ptr<Tails> tails_;
  std::vector<std::shared_ptr<Channel>> channels_;
  pid_t owner_ = ::getpid();
};

}  // namespace weft::detail::supervisor
