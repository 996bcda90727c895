#pragma once

#include <string>
#include <vector>

#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// What a worker's heartbeat says about the tasks that have not ended.
struct RunningTasks {
  struct Task {
    const Function* function;
    std::string call;
    Duration age;
    bool is_waiting;  ///< The task waits for another, or has seceded.
  };
  struct FunctionTime {
    FunctionId function;
    Duration compute_time;  ///< Of all the function's tasks since the worker started, whether they have ended or not.
  };

  /// A few of the oldest tasks that compute, followed by a few of the oldest that wait. None is younger than a second.
  std::vector<Task> longest;
  std::vector<FunctionTime> times;  ///< For the functions whose time has grown since the last heartbeat.
  bool is_idle = true;              ///< No thread has a task.
};

/// Charges the computing tasks with their time so far, and describes them. `holders` are the threads that hold slots,
/// and `waiters` those that have been without. It looks only at the first few of the latter, and takes no longer if
/// there are many thousands.
[[nodiscard]] RunningTasks survey_running_tasks(const List<TaskThread>& holders,
                                                const List<TaskThread, HasWaited>& waiters,
                                                std::map<FunctionId, FunctionStats>& functions, Time now);

}  // namespace weft::detail::worker
