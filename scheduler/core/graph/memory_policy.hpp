#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Orders tasks so that large values are freed soon. The readers of a large value go first, then the tasks that those
/// readers still wait for. While too many values are unread, and a good part of them only wait for readers to get a
/// worker, the tasks that would produce more for such readers are throttled.
class MemoryPolicy {
 public:
  MemoryPolicy(const CoreSettings& settings, const Time& now, const WorkerSet& workers, Outbox& outbox,
               const TaskGraph& graph)
      : settings_{settings}, now_{now}, workers_{workers}, outbox_{outbox}, graph_{graph} {}

  [[nodiscard]] bool is_large(const Task& task) const {
    return task.state == TaskState::stored && task.extra->size >= settings_.large_value_bytes;
  }

  /// Learns the size of a result that stays on its worker.
  static void on_stored(Task& value);
  /// Records that `reader` will read the large `value`. Returns the tasks that the caller should raise to
  /// level::later_root: the reader and the pending tasks that it depends on.
  [[nodiscard]] std::vector<Task*> expect_reader(Task& value, Task& reader);
  /// Call this when a ready or assigned task has all of its inputs.
  void on_inputs_ready(Task& task) {
    if (unread_bytes_ != 0) begin_reading(task);
  }
  /// Call this when a task no longer needs the value of `input`.
  void on_input_unpinned(Task& input) {
    if (input.is_unread()) mark_read(input);
  }
  /// Call this before the task enters `state`.
  void on_state_change(Task& task, TaskState state) {
    if (task.reading && state != TaskState::ready && state != TaskState::assigned) {
      task.reading = false;
      active_readers_.erase(task.id);
      backlog_.reset();
    }
    if (task.is_unread() && state != TaskState::stored) mark_read(task);
  }

  /// Whether the ready task should wait until more of the unread values have been read.
  [[nodiscard]] bool throttles(const Task& task) { return !active_readers_.empty() && throttles_producer(task); }
  /// A full worker holds its ready tasks back for other workers to take. This tells it when no other worker can.
  void notify_if_all_workers_full();

  [[nodiscard]] std::uint64_t unread_bytes() const { return unread_bytes_; }
  [[nodiscard]] std::size_t active_readers() const { return active_readers_.size(); }

 private:
  struct ReaderBacklog {
    Time time;
    std::set<const FunctionRecord*> functions{};  ///< Empty unless enough bytes wait for the readers.
  };

  void begin_reading(Task& task);
  void mark_read(Task& value);
  [[nodiscard]] bool throttles_producer(const Task& task);
  [[nodiscard]] ReaderBacklog find_backlog(std::uint64_t enough_bytes) const;
  [[nodiscard]] bool feeds_backlog(const Task& producer) const;

  const CoreSettings& settings_;
  const Time& now_;
  const WorkerSet& workers_;
  Outbox& outbox_;
  const TaskGraph& graph_;

  std::uint64_t unread_bytes_ = 0;
  /// Ready or assigned tasks that have all their inputs, with an unread one among them.
  std::set<TaskId> active_readers_;
  std::optional<ReaderBacklog> backlog_;  ///< Valid for one pass, and until the readers change.
  Time last_progress_{};                  ///< When a value was last read, or a producer was last let through.
  Time next_full_notice_{};
};

}  // namespace weft::detail::scheduler
