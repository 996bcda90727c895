#pragma once

#include <optional>
#include <vector>

#include "worker/core/memory/memory_manager.hpp"
#include "worker/core/scheduling/slot_scheduler.hpp"
#include "worker/core/tasks/context.hpp"

namespace weft::detail::worker {

/// Holds back ready tasks for which there are slots but no memory. Every reason to wait has an end: the disk catches
/// up, a running task finishes, or the task goes to another worker or fails.
class MemoryAdmission {
 public:
  /// Why a ready task does not start although there are slots for it.
  enum class BlockReason : std::uint8_t {
    none,
    spilling,       ///< Values are being written to make room.
    running_tasks,  ///< Running tasks use the memory.
    disk_full,      ///< Values use the memory, and cannot be written.
  };

  MemoryAdmission(const Context& context, const SlotScheduler& slots, MemoryManager& memory)
      : context_{context}, slots_{slots}, memory_{memory} {}

  /// Chooses the task to start: `first` if it fits in memory, else a small one from the ready queue, else null.
  [[nodiscard]] LocalTask* choose(LocalTask& first) {
    return reason_ == BlockReason::none && needs_no_memory(first) ? &first : choose_by_memory(first);
  }
  /// Whether there is memory for a child to run on the stack of its parent's thread.
  [[nodiscard]] bool admits_inline(LocalTask& child, const TaskThread& thread) {
    return needs_no_memory(child) || check(child, &thread) == BlockReason::none;
  }

  /// Warns of a task that has been held back for long, and returns the futures of tasks that no worker has memory for.
  /// The caller gets a reference to each, and fails the tasks with `out_of_memory`.
  [[nodiscard]] std::vector<FutureState*> review();
  [[nodiscard]] FailurePtr out_of_memory(const LocalTask& task) const;

  /// A write to disk has succeeded.
  void on_disk_recovered() { full_since_ = report_full_until_ = std::nullopt; }
  /// The scheduler says that every other worker is full too.
  void on_all_workers_full();
  void tick(Time now) {
    if (report_full_until_ && *report_full_until_ <= now) report_full_until_.reset();
  }
  [[nodiscard]] Time next_deadline() const { return report_full_until_.value_or(never); }

  /// Why the first ready task was held back when it last had slots to start in.
  [[nodiscard]] BlockReason block_reason() const { return reason_; }
  /// Whether the scheduler is to consider this worker full.
  [[nodiscard]] bool is_full() const { return reason_ == BlockReason::disk_full || report_full_until_; }

  /// Checks that no slot is idle without a reason while a task could use it.
  void check_invariants() const;

 private:
  [[nodiscard]] static bool needs_no_memory(const LocalTask& task) {
    return (task.stats->memory_estimate | task.input_bytes) == 0 && !task.arguments_spillable && !task.policy;
  }
  [[nodiscard]] BlockReason check(LocalTask& task, const TaskThread* parent_thread);
  [[nodiscard]] LocalTask* choose_by_memory(LocalTask& first);
  [[nodiscard]] std::vector<FutureState*> find_unschedulable(Time now);

  const Context& context_;
  const SlotScheduler& slots_;
  MemoryManager& memory_;
  BlockReason reason_ = BlockReason::none;
  std::optional<Time> blocked_since_;
  std::optional<Time> full_since_;
  // The worker goes on reporting itself as full for a while after its held task has left. Otherwise two full workers
  // would pass that task back and forth for ever.
  std::optional<Time> report_full_until_;
  Time all_workers_full_until_{};
  Time next_warning_{};
};

}  // namespace weft::detail::worker
