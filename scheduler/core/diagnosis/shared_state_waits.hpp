#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/core/diagnosis/wait_group.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/shared_state/actor_table.hpp"
#include "scheduler/core/shared_state/primitive_table.hpp"

namespace weft::detail::scheduler {

/// Explains the waits for primitives and actors. Whether those will end may depend on what a client does next, which
/// the scheduler cannot know. So it fails none of them, but warns when they are all that the cluster has left to do.
class SharedStateWaits {
 public:
  struct Explanation {
    std::vector<WaitGroup> groups;
    // What the groups cover, so that it is not counted again under another reason.
    std::uint64_t in_scheduler = 0;  ///< Tasks in the state `waiting`.
    std::uint64_t queued = 0;        ///< Tasks that have yet to start on their workers.
    std::uint64_t parked = 0;        ///< Tasks that have started.
  };

  SharedStateWaits(const Time& now, Outbox& outbox, const WorkerSet& workers, const TaskStates& states,
                   const ActorTable& actors, const PrimitiveTable& primitives)
      : now_{now}, outbox_{outbox}, workers_{workers}, states_{states}, actors_{actors}, primitives_{primitives} {}

  [[nodiscard]] Explanation explain() const;
  void tick();

 private:
  void explain_primitives(Explanation& explanation) const;
  void explain_actors(Explanation& explanation) const;
  [[nodiscard]] const Actor* actor_in_the_way() const;

  const Time& now_;
  Outbox& outbox_;
  const WorkerSet& workers_;
  const TaskStates& states_;
  const ActorTable& actors_;
  const PrimitiveTable& primitives_;
  std::uint64_t progress_ = 0;  // A sum of counters at the last tick, which changes whenever anything ends.
  Time next_warning_ = never;
};

}  // namespace weft::detail::scheduler
