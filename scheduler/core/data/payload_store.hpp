#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/memory/spilled_value.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/settings.hpp"

namespace weft::detail::scheduler {

/// Bounds the memory of large payloads: the arguments of tasks, scattered data, and backups of results. Above the
/// budget it has them written to the scheduler's disk, from where the shell reads them when it sends a task. Peers that
/// submit faster than that are made to wait.
class PayloadStore {
 public:
  PayloadStore(const CoreSettings& settings, const Time& now, const PeerTable& peers, Outbox& outbox,
               const TaskGraph& graph)
      : settings_{settings}, now_{now}, peers_{peers}, outbox_{outbox}, graph_{graph} {}

  /// Brings the task's entry up to date. Call this when a task is submitted, and at the end of each review.
  void update(Task& task) {
    if (task.in_payload_store || task.payload.size() > small_value_limit) update_entry(task);
  }
  /// Call this before the task is destroyed, or its payload is replaced.
  void remove(Task& task);
  /// Has the peer, which has just submitted a large payload, wait if the store is full.
  void on_submitted_by(Peer& submitter);

  /// Chooses the next batch to write, and lets waiting peers go on if there is room. Call this in each pass.
  void run_pass();
  /// Notices a write that hangs, and peers that would wait for ever.
  void tick();
  /// Returns the batch that the owner is to write, if there is a new one.
  [[nodiscard]] std::vector<SpillItem> take_batch() { return std::exchange(batch_, {}); }
  /// `error` is empty, or a sentence whose subject is the scheduler.
  void on_written(std::vector<SpillItem> batch, const std::string& error);

  /// Whether the latest write has failed or hangs.
  [[nodiscard]] bool is_failing() const { return is_failing_; }
  [[nodiscard]] bool is_full() const { return bytes_ > 2 * settings_.payload_budget; }
  /// Returns an ended task whose payload can be neither kept nor written, or null. The caller drops its lineage.
  [[nodiscard]] Task* find_unkeepable() const;
  /// The payloads in memory.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  struct Entry {
    std::uint64_t size;
    bool being_written = false;
  };

  void update_entry(Task& task);
  void choose_batch();
  void on_failure(const std::string& error);
  [[nodiscard]] bool must_wait(const Peer& submitter) const;

  const CoreSettings& settings_;
  const Time& now_;
  const PeerTable& peers_;
  Outbox& outbox_;
  const TaskGraph& graph_;

  std::map<TaskId, Entry> entries_;
  std::set<TaskId> ended_;  ///< The entries whose payloads serve only to recover lost values.
  std::uint64_t bytes_ = 0;

  std::vector<SpillItem> batch_;
  TaskIds writing_;  ///< The tasks of the batch that is being written, in its order.
  Time write_deadline_{};
  bool is_failing_ = false;
  Time next_write_{};
  Time next_warning_{};

  std::set<PeerId> waiting_peers_;
  std::uint64_t overdraft_ = 0;  ///< What clients may submit beyond the limit while the disk fails.
  Time last_freed_{};
};

}  // namespace weft::detail::scheduler
