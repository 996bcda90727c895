#pragma once

#include <utility>

#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/peer.hpp"

namespace weft::detail::scheduler {

/// Asks busy workers to return queued tasks while other workers idle. The busy worker chooses the tasks, and they stay
/// assigned to it until it reports that it has returned them.
class WorkStealer {
 public:
  WorkStealer(Outbox& outbox, WorkerSet& workers) : outbox_{outbox}, workers_{workers} {}

  /// Call this after placement, when a worker that is still idle has nothing else to get.
  void steal() {
    recall_tasks();
    recall_gpu_tasks();
  }
  /// Call this when the worker has answered a recall or never will. The caller must update it in the WorkerSet.
  void end_recall(WorkerState& worker) {
    if (std::exchange(worker.recalling, false)) --recalls_in_flight_;
  }
  [[nodiscard]] std::size_t recalls_in_flight() const { return recalls_in_flight_; }

 private:
  void recall_tasks();
  void recall_gpu_tasks();

  Outbox& outbox_;
  WorkerSet& workers_;

  std::size_t recalls_in_flight_ = 0;
};

}  // namespace weft::detail::scheduler
