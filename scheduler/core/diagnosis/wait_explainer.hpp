#pragma once

#include <vector>

#include "scheduler/core/cache/save_queue.hpp"
#include "scheduler/core/diagnosis/shared_state_waits.hpp"
#include "scheduler/core/diagnosis/wait_group.hpp"
#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/peers/expected_workers.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/settings.hpp"

namespace weft::detail::scheduler {

/// Says why tasks wait. It looks at pools and workers, never at every task, and changes nothing.
class WaitExplainer {
 public:
  WaitExplainer(const CoreSettings& settings, const Time& now, const WorkerSet& workers,
                const ExpectedWorkers& expected, const ReadyPools& pools, const TaskStates& states,
                const SaveQueue& saves, const SharedStateWaits& shared_state)
      : settings_{settings},
        now_{now},
        workers_{workers},
        expected_{expected},
        pools_{pools},
        states_{states},
        saves_{saves},
        shared_state_{shared_state} {}

  /// Groups every task that is neither computing nor ended by its reason. The most alarming groups come first.
  [[nodiscard]] std::vector<WaitGroup> explain() const;

 private:
  [[nodiscard]] WaitGroup explain_pool(const Pool& pool) const;

  const CoreSettings& settings_;
  const Time& now_;
  const WorkerSet& workers_;
  const ExpectedWorkers& expected_;
  const ReadyPools& pools_;
  const TaskStates& states_;
  const SaveQueue& saves_;
  const SharedStateWaits& shared_state_;
};

}  // namespace weft::detail::scheduler
