#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "client/session/future_state.hpp"
#include "common/memory/spilled_value.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// The values in a worker's memory that could be spilled, in least recently used order. The buffer does not own them,
/// and knows each by its address: it is a future's value, or the arguments of a task that has not started.
class SpillBuffer {
 public:
  /// What one call of `evict` is to achieve.
  struct Goal {
    std::uint64_t target_bytes = 0;  ///< Evict until no more than this stays in memory.
    std::uint64_t max_bytes = 0;     ///< Above this, even values that are in use or were just read back are evicted.
    std::uint64_t in_use_after = 0;  ///< A value that was touched after this reading of `clock` counts as in use.
    std::uint64_t batch_bytes = 0;   ///< About how much may be written now.
  };

  /// A buffer that is not `enabled`, as on a worker without a memory limit, takes no values.
  explicit SpillBuffer(bool enabled) : enabled_{enabled} {}

  /// Takes the future's new value if it can be spilled, and returns the status that the future is to have.
  [[nodiscard]] FutureState::Status add_result(FutureState& future);
  /// Takes the task's arguments if they can be spilled. The task must have been reported, so that the scheduler has
  /// the arguments too if the disk loses them.
  void add_arguments(LocalTask& task);
  /// Takes a value that has been read back. `spilled` stays valid, so evicting the value again needs no write.
  void add_read_back(FutureState& future, const Value& spilled) { add(future.value, &future, spilled); }
  /// Ignores a value that is not in the buffer.
  void remove(const Value& value);
  /// Marks the value as the most recently used. Ignores a value that is not in the buffer.
  void touch(const Value& value);

  /// Evicts values that have a copy on disk, and returns those that must be written first. The caller must pass each
  /// to `on_written` before it asks for another batch.
  [[nodiscard]] std::vector<SpillItem> evict(const Goal& goal);
  /// Null for arguments, and for a value that has been removed since.
  [[nodiscard]] FutureState* future_of(const SpillItem& item) const;
  /// Evicts the value, unless its write has failed or it was used in the meantime.
  void on_written(SpillItem&& item);

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// The bytes of the values that are not being written.
  [[nodiscard]] std::uint64_t staying_bytes() const { return bytes_ - writing_bytes_; }
  /// A counter that each use of a value advances.
  [[nodiscard]] std::uint64_t clock() const { return clock_; }
  /// How much was removed since the last call in values so small that the allocator probably keeps their pages.
  [[nodiscard]] std::uint64_t take_small_freed_bytes() { return std::exchange(small_freed_bytes_, 0); }
  [[nodiscard]] bool contains(const Value& value) const { return entries_.contains(&value); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  void check_invariants() const;

 private:
  struct Entry : Link<> {
    Value* value;
    FutureState* future;  // Null for arguments.
    std::uint64_t bytes;
    std::uint64_t last_used;
    std::unique_ptr<Value> disk_copy;

    [[nodiscard]] bool being_written() const { return !List<Entry>::linked(*this); }
  };

  void add(Value& value, FutureState* future, std::optional<Value> disk_copy = {});
  [[nodiscard]] Entry* find(const Value* value) const;
  [[nodiscard]] List<Entry>& list_of(const Entry& entry) { return entry.disk_copy ? clean_ : dirty_; }
  void evict_clean(Entry& entry);

  bool enabled_;
  absl::flat_hash_map<const Value*, std::unique_ptr<Entry>> entries_;
  List<Entry> clean_;  // Entries with a copy on disk, least recently used first.
  List<Entry> dirty_;  // Entries without one, in the same order.
  std::uint64_t bytes_ = 0;
  std::uint64_t writing_bytes_ = 0;
  std::uint64_t small_freed_bytes_ = 0;
  std::uint64_t clock_ = 0;
  std::uint64_t batch_began_ = 0;  // The reading of `clock_` when the latest batch was chosen.
};

}  // namespace weft::detail::worker
