#pragma once

#include "common/base/ids.hpp"

namespace weft::detail::scheduler {

/// The events since the last pass that may allow a waiting task to be planned. The Planner takes them.
struct PlanEvents {
  TaskIds assigned;  ///< Tasks with dependents that have been sent to a worker.
  TaskIds waiting;   ///< Tasks that have begun to wait for inputs.
};

}  // namespace weft::detail::scheduler
