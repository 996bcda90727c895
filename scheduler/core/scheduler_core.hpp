#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/memory/spilled_value.hpp"
#include "scheduler/core/diagnosis/wait_group.hpp"
#include "scheduler/core/graph/failure_log.hpp"
#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/peers/expected_workers.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

struct Components;

/// The numbers of tasks in the whole cluster.
struct TaskCounts {
  std::uint64_t waiting = 0;  ///< Tasks that have not started, in the scheduler or in a worker's queue.
  std::uint64_t running = 0;
  std::uint64_t seceded = 0;
  std::uint64_t finished = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t held = 0;  ///< Tasks of which the scheduler has a record.
};

/// Makes every decision about the task graph. It does no I/O and reads no clock, so the simulator runs it unchanged.
/// Its owner feeds it events, calls `schedule` after a batch of events and for as long as `wants_pass` is true, and
/// sends each recipient its orders. This class only routes the calls: components.hpp lists the parts that do the work.
class SchedulerCore {
 public:
  using Settings = CoreSettings;

  explicit SchedulerCore(const Settings& settings);
  SchedulerCore(const SchedulerCore&) = delete;
  SchedulerCore& operator=(const SchedulerCore&) = delete;
  ~SchedulerCore();

  // Events from the cluster.

  [[nodiscard]] PeerId add_client();
  /// No other worker may have the same name.
  [[nodiscard]] PeerId add_worker(WorkerProfile profile, Time now);
  /// Sends the worker no more tasks, until `remove_peer` says how it exited.
  void suspend(PeerId worker);
  /// `worker_exit` is ignored for a client.
  void remove_peer(PeerId id, const WorkerExit& worker_exit, Time now);
  /// Has the worker finish what it has started, and moves its values elsewhere.
  void drain(PeerId worker);
  /// Records when the worker will be ended.
  void set_deadline(PeerId worker, Time deadline);
  /// Throws ProtocolError, after which the sender must be removed.
  void receive(PeerId sender, Report& report, Time now);
  /// Takes a worker's total for a function from its heartbeat. Unlike a report, that includes running tasks.
  void set_compute_time(PeerId worker, FunctionId function, Duration total);
  void set_expected_capacity(ExpectedCapacity capacity);
  /// Records that a worker of this name is starting or restarting or, without a capacity, that it no longer is.
  void expect_worker(const std::string& name, std::optional<ResourceSet> capacity);
  /// Orders the missing replicas of the task's value. Returns true once there are enough, or if there never will be.
  [[nodiscard]] bool replicate(TaskId id, std::size_t replicas);
  /// Sends a warning to every client and to the scheduler's own log.
  void warn(const std::string& text);
  /// Fails the tasks that no present worker can take, because no other worker will join.
  void give_up_on_workers(const std::string& reason);
  /// Runs the timeouts and the search for deadlocks. Call this a few times a second.
  void tick(Time now);

  // Events from the checkpoint store.

  /// Salts the keys of lambdas, which have no name that stays the same in another build.
  void set_build(std::string_view build);
  /// The checkpoint has labels, so it must learn of every durable task's parent, even if this run uses no label.
  void expect_labels();
  void looked_up(Key key, const std::optional<CheckpointHit>& hit);
  void loaded(const CheckpointRequests::Load& load, Value value);
  /// Has the task computed again, and saved again.
  void load_failed(const CheckpointRequests::Load& load);
  void saved(Key key, bool kept);
  /// While the store is behind with its writes, no durable task starts.
  void set_store_behind(bool is_behind);

  // Events from the scheduler's own disk.

  /// Answers `take_payloads_to_write`. `error` is empty, or a sentence whose subject is the scheduler.
  void payloads_written(std::vector<SpillItem> batch, const std::string& error);

  /// Runs one pass: a bounded amount of backlog, upkeep and placement.
  void schedule(Time now);
  [[nodiscard]] bool wants_pass() const;

  // Commands for the owner to carry out.

  /// Returns the peers that have new orders.
  [[nodiscard]] std::vector<PeerId> take_recipients();
  /// Returns the peer's next batch, which the caller sends and clears, or null. Ask only when the peer can take it.
  [[nodiscard]] Orders* next_orders(PeerId id);
  [[nodiscard]] CheckpointRequests take_checkpoint_requests();
  /// Returns large payloads that are to be spilled. Their spilled forms may later be the arguments of a task in a batch
  /// of orders, and the owner then reads them back before it sends the batch.
  [[nodiscard]] std::vector<SpillItem> take_payloads_to_write();
  /// Returns the warnings for the scheduler's own log.
  [[nodiscard]] std::vector<std::string> take_warnings();

  // Queries.

  /// Whether earlier events, such as a client's disconnection, have effects that are still to come.
  [[nodiscard]] bool is_behind() const;
  /// Whether a draining worker can exit without any loss.
  [[nodiscard]] bool drained(PeerId worker);
  [[nodiscard]] TaskCounts counts() const;
  /// Groups every task that is neither computing nor ended by its reason. The most alarming groups come first.
  [[nodiscard]] std::vector<WaitGroup> explain() const;
  [[nodiscard]] const FailureLog& failures() const;
  [[nodiscard]] bool has_pending_tasks() const;
  [[nodiscard]] bool has_detached_tasks() const;
  /// Whether the client's calls of actors have all ended, and so has each actor that has no handle left.
  [[nodiscard]] bool are_actors_done_for(PeerId client) const;
  /// Whether large results are still on their way to the checkpoint.
  [[nodiscard]] bool is_saving() const;
  /// The large results that have not been handed to the checkpoint store yet.
  [[nodiscard]] std::size_t unsaved_count() const;
  [[nodiscard]] DurableCounts durable_counts() const;
  /// All workers, by name.
  [[nodiscard]] const std::map<std::string, WorkerState*>& workers() const;
  /// As SlowWorkers::slowdown.
  [[nodiscard]] std::optional<double> slowdown(PeerId worker) const;
  /// The number of workers that are not suspended.
  [[nodiscard]] std::size_t worker_count() const;
  [[nodiscard]] const std::map<FunctionId, FunctionRecord>& functions() const;
  [[nodiscard]] const std::map<ResourceSet, Pool>& pools() const;
  [[nodiscard]] bool out_of_peer_ids() const;

  /// Recounts what the components cache. It visits every task, so only tests call it.
  void check_invariants() const;

 private:
  std::unique_ptr<Components> components_;
};

}  // namespace weft::detail::scheduler
