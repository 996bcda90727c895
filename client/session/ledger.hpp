#pragma once

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <vector>

#include "client/functions/registry.hpp"
#include "client/session/cell.hpp"
#include "common/containers/id_table.hpp"
#include "common/containers/slab.hpp"
#include "common/protocol/messages.hpp"

namespace weft::detail {

class Session;

/// A task to be made. It owns a reference to each of its cells.
struct Call {
  const Function* function = nullptr;  ///< Null for scattered data, whose value is in `arguments`.
  Value arguments{};
  std::vector<Cell*> inputs{};
  std::vector<Cell*> futures{};
  TaskPolicyPtr policy{};
};

/// The futures of one process: which tasks it holds, what it knows of their results, and which values it is fetching.
/// It is the whole core of a client, and the base of a worker's. It does no I/O and is not thread-safe: its owner feeds
/// it events, and after each takes its commands if `wants_attention`.
class Ledger {
 public:
  Ledger() = default;
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  virtual ~Ledger();

  void join(PeerId self) { self_ = self; }

  // Events from the program.

  /// Sends a task to the scheduler. The caller gets a reference to the cell.
  [[nodiscard]] Cell& submit(Call&& call) {
    if (last_setup_ != TaskId::none) require_setup(call, last_setup_);
    return submit_to_scheduler(std::move(call), {});
  }
  /// Has every worker run this call before the tasks that are submitted from now on.
  void add_setup(const Function& function, Value arguments);
  static void retain(Cell& cell) { cell.references.fetch_add(1, std::memory_order_relaxed); }
  void release(Cell& cell);
  /// The cell must not have settled. The watcher is unlinked before it is noticed.
  static void watch(Watcher& watcher) { watcher.cell->watchers.push_back(watcher); }
  static void unwatch(Watcher& watcher);
  /// `ahead` if only a task that has not started wants the value, which may then have to wait for memory.
  void demand(Cell& cell, bool ahead = false);
  /// The value of a `cached` cell, which becomes `remote` again.
  [[nodiscard]] static Value take_cached(Cell& cell);
  virtual void cancel(Cell& cell);
  /// The task is to run to its end, whoever holds it.
  void fire(Cell& cell);
  /// Makes sure that the scheduler is told of the task, and returns its id.
  virtual TaskId name(Cell& cell) { return cell.id; }
  /// The program is about to block, so nothing that it may be waiting for can stay behind in a batch.
  void hurry_requests();
  void hurry();

  // Events from the network and the clock.

  virtual void receive(Orders& orders);
  /// A worker has answered a FetchOrder.
  void delivered(Result& result);
  void fetch_failed(TaskId id);
  /// Fails whatever is unfinished, now and later.
  void disconnect(const FailurePtr& failure);
  /// Returns when to call it next. Ticks run every millisecond while anything happens, and stop when nothing does.
  [[nodiscard]] virtual Time tick(Time now);

  /// Runs whatever the observers have put off. Called at the end of each event.
  virtual void catch_up() {}

  // Commands.

  [[nodiscard]] bool wants_attention() const { return attention_; }
  struct Commands {
    bool send_report = false;
    bool start_ticking = false;
    std::vector<FetchOrder> fetches{};
  };
  [[nodiscard]] Commands take_commands();
  /// The batch to send. The caller clears it.
  [[nodiscard]] virtual Report& finish_report() { return report_; }

  [[nodiscard]] std::size_t cell_count() const { return cell_count_; }
  [[nodiscard]] std::size_t unsent_submits() const { return report_.submits.size(); }
  [[nodiscard]] const FailurePtr& disconnected() const { return disconnected_; }

  Session* session = nullptr;

 protected:
  static constexpr Duration tick_interval = std::chrono::milliseconds{1};

  /// Nothing refers to a cell that has a job.
  virtual void abandon(Cell&) {}
  [[nodiscard]] virtual bool stores_values() const { return false; }
  /// The cell has been given a value that is not light. Returns the state that this puts it in.
  [[nodiscard]] virtual Cell::State shelve(Cell&) { return Cell::State::ready; }
  /// A `resident` cell is about to go.
  virtual void unshelve(Cell&) {}
  /// Whether there is memory for a value of `size`, with `flying` bytes on their way. If not, call `launch_fetches`
  /// once there may be.
  [[nodiscard]] virtual bool may_fetch(std::uint64_t /*size*/, std::uint64_t /*flying*/, bool /*ahead*/) {
    return true;
  }

  /// `spec` brings the task's place in its family.
  [[nodiscard]] Cell& submit_to_scheduler(Call&& call, TaskSpec spec);
  /// Data and joins run no code, and are left as they are.
  void require_setup(Call& call, TaskId setup);
  [[nodiscard]] Cell& new_cell();
  /// Finds or makes the cell, and takes a reference.
  [[nodiscard]] Cell& refer_to(TaskId id);
  /// The same, and holds each.
  [[nodiscard]] std::vector<Cell*> hold_all(const TaskIds& ids);
  void release_all(std::vector<Cell*>& cells);
  [[nodiscard]] TaskIds name_all(std::span<Cell* const> cells);
  void give_id(Cell& cell);
  void hold(Cell& cell);
  void announce(const Function& function);

  /// These take over the references in `futures`, and do nothing to a cell that has its final outcome.
  void set_value(Cell& cell, Value value, std::vector<Cell*> futures, Cell::State state = Cell::State::ready);
  void set_failure(Cell& cell, FailurePtr failure);
  void apply(Result& result);
  void store_copy(Cell& cell);
  void stop_keeping(Cell& cell);
  /// The value turns out not to be here after all.
  void forget_value(Cell& cell);
  void launch_fetches();
  [[nodiscard]] bool has_queued_fetches() const { return !fetch_queue_.empty() || !prefetch_queue_.empty(); }

  /// Something has happened that the next tick must see to.
  void stir() {
    stirred_ = true;
    if (!ticking_) ticking_ = start_ticking_ = attention_ = true;
  }
  [[nodiscard]] std::size_t fetches_under_way() const {
    return fetch_queue_.size() + prefetch_queue_.size() + flying_count_;
  }

  Report report_;
  Slab<Cell> cell_slab_;
  IdTable<Cell> cells_;
  /// What a task without a parent comes after: a client's last setup, or the last that has succeeded on a worker.
  TaskId last_setup_{};

 private:
  void publish(Cell& cell, Cell::State state);
  void bury(Cell& cell);
  [[nodiscard]] TaskId next_id();
  void queue_fetch(Cell& cell);
  [[nodiscard]] bool launch_from(std::deque<Cell*>& queue);
  void land(Cell& cell);
  void report_miss(Cell& cell);

  PeerId self_{};
  std::uint64_t last_sequence_ = 0;
  std::uint64_t last_finish_ = 0;
  std::size_t cell_count_ = 0;
  FailurePtr disconnected_;
  SetupPolicyCache setup_policy_;
  std::vector<Cell*> dying_;
  bool burying_ = false;

  const Function* last_announced_ = nullptr;
  absl::flat_hash_set<const Function*> announced_;

  // Each entry has a reference, until its fetch is over. A cell that has become urgent is in both.
  std::deque<Cell*> fetch_queue_;
  std::deque<Cell*> prefetch_queue_;
  std::vector<FetchOrder> fetch_orders_;
  std::uint64_t flying_bytes_ = 0;
  std::size_t flying_count_ = 0;

  bool attention_ = false;
  bool send_report_ = false;
  bool start_ticking_ = false;
  bool ticking_ = false;
  bool stirred_ = false;
};

}  // namespace weft::detail
