#pragma once

#include <optional>
#include <string>

namespace weft::detail::worker {

struct LocalTask;

/// Makes `stdout`, `stderr` and the C++ streams on top of them tell the supervisor which task is writing. The pipes
/// cannot show that, so each stream is replaced by one that runs code of ours on the writing thread. Call it before
/// any task runs. It does nothing unless the streams lead straight to a supervisor.
void name_tasks_in_output();

/// Writes the unfinished line that `stdout` holds, unless another thread is using the stream.
void flush_unfinished_line();

/// While it lives, what the calling thread prints bears the task's name. Scopes nest, as tasks that run inline do.
class TaskOutputScope {
 public:
  explicit TaskOutputScope(const LocalTask& task);
  TaskOutputScope(const TaskOutputScope&) = delete;
  TaskOutputScope& operator=(const TaskOutputScope&) = delete;
  ~TaskOutputScope();

  /// The name of the calling thread's task, with its arguments. Null if the thread runs none.
  [[nodiscard]] static const std::string* current_name();

 private:
  const LocalTask& task_;
  TaskOutputScope* outer_;
  std::optional<std::string> name_;  ///< Made when the task first prints.
};

}  // namespace weft::detail::worker
