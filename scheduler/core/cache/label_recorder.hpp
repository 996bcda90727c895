#pragma once

#include "scheduler/core/cache/task_keys.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Tells the checkpoint which calls have labels, and which calls submit which, so that a label's results can be
/// forgotten later. It records nothing until the run or the checkpoint has a label.
class LabelRecorder {
 public:
  LabelRecorder(const CoreSettings& settings, CheckpointRequests& checkpoint_requests, const TaskGraph& graph,
                const TaskKeys& keys)
      : settings_{settings}, notes_{checkpoint_requests.label_notes}, graph_{graph}, keys_{keys} {}

  /// Call it once the task has its key and its parent.
  void on_submitted(const Task& task) {
    if (!settings_.checkpointing) return;
    if (is_recording_)
      record(task);
    else if (!policy_of(task.policy).label.empty())
      start();
  }
  /// Records the tasks that exist now, and all later ones.
  void start();

 private:
  void record(const Task& task);
  void record_label(const Task& task);

  const CoreSettings& settings_;
  LabelNotes& notes_;
  const TaskGraph& graph_;
  const TaskKeys& keys_;

  bool is_recording_ = false;
};

}  // namespace weft::detail::scheduler
