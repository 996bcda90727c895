#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "worker/core/reporting/reporter.hpp"
#include "worker/core/scheduling/slot_scheduler.hpp"
#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/spill_buffer.hpp"

namespace weft::detail::worker {

/// Thresholds in bytes, each a share of the memory limit.
struct Watermarks {
  explicit Watermarks(const CoreSettings& settings);

  std::uint64_t small_task;    ///< A task on every slot could use this much without harm.
  std::uint64_t min_resident;  ///< Values are never spilled down to less than this.
  std::uint64_t spill;         ///< Above this, values are spilled.
  std::uint64_t pause;         ///< Above this, tasks and fetches wait.
  std::uint64_t critical;      ///< Above this, with a full disk, even tasks that would free their inputs wait.
};

/// The state of the writes to a worker's spill directory. One batch is written at a time.
struct DiskState {
  static constexpr Duration retry_interval = std::chrono::seconds{1};

  [[nodiscard]] bool healthy() const { return error.empty(); }
  /// The earliest time for the next write after a failed one.
  [[nodiscard]] Time retry_time() const { return failed_at + retry_interval; }

  bool writing = false;
  bool hung = false;  ///< The write under way has taken so long that it counts as failed.
  Time write_began{};
  std::string error;  ///< Why the latest write has failed or hung, as a sentence without its subject.
  Time failed_at{};
};

/// Keeps a worker under its memory limit: it accounts for the process's memory, learns how much each function uses,
/// and decides when values are spilled and read back.
class MemoryManager {
 public:
  /// The inputs of a task that has more than this many are not examined one by one, since that would be slow.
  static constexpr std::size_t max_examined_inputs = 64;

  MemoryManager(const Context& context, SpillBuffer& buffer, Reporter& reporter, const SlotScheduler& slots)
      : context_{context}, buffer_{buffer}, reporter_{reporter}, slots_{slots}, watermarks_{context.settings} {}

  // Accounting.

  /// Takes a measurement of the process and the programs that it runs. The worker must have a memory limit.
  void on_measured(std::uint64_t resident_bytes);
  /// Updates the estimates of the task's function.
  void on_task_finished(LocalTask& task, const Value& result) {
    if (task.stats->memory_estimate != 0 || result.size() > client::tiny_value_limit) update_estimates(task, result);
  }
  [[nodiscard]] std::uint64_t used_bytes() const { return unmanaged_bytes_ + reading_bytes_ + buffer_.bytes(); }
  [[nodiscard]] std::uint64_t spillable_bytes() const { return buffer_.bytes(); }
  [[nodiscard]] std::uint64_t unmanaged_bytes() const { return unmanaged_bytes_; }
  /// How much more the tasks that hold slots are expected to use.
  [[nodiscard]] std::uint64_t reserved_bytes(const TaskThread* except = nullptr) const;
  [[nodiscard]] const Watermarks& watermarks() const { return watermarks_; }
  [[nodiscard]] const DiskState& disk() const { return disk_; }

  // Spilling.

  /// Spills to make room for `wanted` more bytes, and spares the inputs of `next` and of running tasks if it can.
  void spill(std::uint64_t wanted, const LocalTask* next);
  void spill_if_needed() {
    if (buffer_.bytes() > watermarks_.min_resident) spill(reserved_bytes(), nullptr);
  }
  /// Starts to spill for that many more bytes. Returns false if the caller should wait for the disk before using them.
  [[nodiscard]] bool make_room(std::uint64_t bytes);
  /// Whether a fetch may start. One that `can_wait` starts only if it pushes no value out of memory.
  [[nodiscard]] bool may_fetch(std::uint64_t size, std::uint64_t bytes_in_flight, bool can_wait);
  /// `error` is empty, or a sentence without its subject: "cannot write to ... Free some space."
  void on_written(std::vector<SpillItem> batch, const std::string& error);

  // Reading.

  /// The value of a future that has one. Nothing if the value is spilled.
  [[nodiscard]] std::optional<Value> use(FutureState& future);
  /// The spilled form of a value, which the caller reads back before it calls `end_read`. Nothing if the caller must
  /// wait for memory or for another reader. `reader` is null outside a task.
  [[nodiscard]] std::optional<Value> begin_read(FutureState& future, LocalTask* reader);
  /// `read` is empty if the read has failed.
  void end_read(FutureState& future, const Value& spilled, const std::optional<Value>& read);
  /// The future's spilled value could not be read back, and is dropped.
  void on_unreadable(FutureState& future) {
    unreadable_.insert(future.id);
    context_.futures.lose_replica(future);
  }
  [[nodiscard]] bool was_unreadable(TaskId id) const { return unreadable_.contains(id); }

  void check_invariants(const TaskTable& tasks) const;

 private:
  void update_estimates(LocalTask& task, const Value& result);
  void check_slow_write();
  void warn_of_disk(Time now, const std::string& error);

  const Context& context_;
  SpillBuffer& buffer_;
  Reporter& reporter_;
  const SlotScheduler& slots_;
  std::set<TaskId> unreadable_;
  Watermarks watermarks_;
  std::uint64_t unmanaged_bytes_ = 0;  // Resident memory that is not in the spill buffer.
  std::uint64_t reading_bytes_ = 0;    // The size of the values that are being read back.
  DiskState disk_;
  Time next_warning_{};
};

}  // namespace weft::detail::worker
