#pragma once

#include <map>

#include "common/base/ids.hpp"
#include "common/base/time.hpp"

namespace weft::detail::scheduler {

/// What a running task has reported that it waits for.
struct ReportedWait {
  TaskIds on;                ///< The wait ends when any one of these tasks does.
  bool may_give_up = false;  ///< Something else can end the wait, so it cannot be part of a deadlock.
  Time since{};
};

/// The current wait of each running task that has one, in the order of the tasks' ids.
using WaitTable = std::map<TaskId, ReportedWait>;

}  // namespace weft::detail::scheduler
