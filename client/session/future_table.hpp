#pragma once

#include <span>
#include <vector>

#include "client/functions/registry.hpp"
#include "client/session/fetch_queue.hpp"
#include "client/session/future_state.hpp"
#include "client/session/outbox.hpp"
#include "common/containers/id_table.hpp"
#include "common/containers/slab.hpp"
#include "common/protocol/messages.hpp"

namespace weft::detail::client {

/// A task to submit. It owns one reference to each of `inputs` and `futures`.
struct Call {
  const Function* function = nullptr;  ///< Null for scattered data, whose value is in `arguments`.
  Value arguments{};
  std::vector<FutureState*> inputs{};   ///< The task starts once these have values.
  std::vector<FutureState*> futures{};  ///< The task receives these as futures, inside its arguments.
  TaskPolicyPtr policy{};
  std::uint64_t hash = 0;  ///< For a nested task: the hash of its arguments, from which its path is made.
  PreviewHints hints{};
};

/// The call that scatters a part of other calls' arguments, on a worker that has `reader_needs` if there is one.
[[nodiscard]] Call shared_part_call(const Bytes& part, std::uint64_t hash, ResourceSet reader_needs = {});

/// The futures of one process: which tasks it holds, what it knows of their results, and which values it is fetching.
/// With an Outbox it is the whole core of a client, and a worker's core is built on top of it. It does no I/O and is
/// not thread-safe.
class FutureTable {
 public:
  /// What a worker adds to the table. A client has no listener, since it neither runs tasks nor stores values.
  class Listener {
   public:
    /// Reports the future's local task to the scheduler, which gives the future an id.
    virtual void report_task(FutureState& future) = 0;
    /// The last reference to a future that has a producer is gone. The listener may destroy the producer.
    virtual void on_unreferenced(FutureState& future) = 0;
    /// The future has been given a value above `tiny_value_limit`. Returns the status that the future is to have.
    [[nodiscard]] virtual FutureState::Status on_large_value(FutureState& future) = 0;
    /// A `resident` future is about to be destroyed.
    virtual void on_resident_destroyed(FutureState& future) = 0;
    /// Whether there is memory for a fetch of `size` bytes. After a refusal, the listener calls `start_fetches` once
    /// there may be.
    [[nodiscard]] virtual bool may_fetch(std::uint64_t size, std::uint64_t bytes_in_flight, bool is_prefetch) = 0;
    /// Does the work that observers have deferred because they may not change futures.
    virtual void run_deferred() = 0;

   protected:
    ~Listener() = default;
  };

  /// `session` is only recorded in each future, so that a weft::Future can find its lock.
  explicit FutureTable(Outbox& outbox, Session* session = nullptr) : outbox_{outbox}, session_{session} {}
  FutureTable(const FutureTable&) = delete;
  FutureTable& operator=(const FutureTable&) = delete;
  ~FutureTable();

  void set_listener(Listener* listener) { listener_ = listener; }
  /// Sets the peer id from which this process makes task ids. It must precede the first submit.
  void set_peer(PeerId self) { self_ = self; }

  // Lookup and reference counts.

  [[nodiscard]] FutureState* find(TaskId id) const { return by_id_.find(id); }
  /// Takes no reference, so the caller must give the future a producer at once.
  [[nodiscard]] FutureState& find_or_create(TaskId id);
  /// Finds or creates the future, and gives the caller a reference.
  [[nodiscard]] FutureState& acquire(TaskId id);
  /// Acquires each future, and makes this process a holder of its task.
  [[nodiscard]] std::vector<FutureState*> acquire_and_hold(const TaskIds& ids);
  /// A future without an id, to which the caller has a reference.
  [[nodiscard]] FutureState& create() {
    FutureState& future = allocate();
    future.references.store(1, std::memory_order_relaxed);
    return future;
  }
  // Only the lock's holder can make a first reference or drop the last, so those two need no atomic operation.
  static void retain(FutureState& future) {
    if (future.is_referenced())
      future.references.fetch_add(1, std::memory_order_relaxed);
    else
      future.references.store(1, std::memory_order_relaxed);
  }
  void release(FutureState& future) {
    if (future.references.load(std::memory_order_acquire) == 1)
      future.references.store(0, std::memory_order_relaxed);
    else if (future.references.fetch_sub(1, std::memory_order_acq_rel) != 1)
      return;
    collect(future);
  }
  /// Releases each future, and leaves the vector empty.
  void release_all(std::vector<FutureState*>& futures) {
    if (!futures.empty()) release_each(futures);
  }
  /// Asks the scheduler to keep the task, and to notify this process of its result.
  void hold(FutureState& future);
  /// For a listener that is being destroyed: frees a future without an id, which the table cannot find by itself.
  void destroy_unreported(FutureState& future) { slab_.destroy(future); }

  // Submitting.

  /// Sends a root task to the scheduler. The caller gets a reference to its future.
  [[nodiscard]] FutureState& submit(Call&& call) {
    if (last_setup_ != TaskId::none) require_setup(call, last_setup_);
    return submit_to_scheduler(std::move(call), {});
  }
  /// The same for any task. `spec` brings the parent, path and level of a nested one.
  [[nodiscard]] FutureState& submit_to_scheduler(Call&& call, TaskSpec&& spec);
  /// Has every worker run this call before the tasks that are submitted from now on.
  void add_setup(const Function& function, Value arguments);
  /// Makes later root tasks wait for this setup.
  void set_last_setup(TaskId setup) { last_setup_ = setup; }
  /// Makes the call wait for the setup. Scattered data and joins run no code, so they are left unchanged.
  void require_setup(Call& call, TaskId setup);
  /// Asks the scheduler to cancel the task.
  void cancel(FutureState& future);
  /// Has the task run to its end even if nobody holds its future, as `fire_and_forget` promises.
  void detach(FutureState& future);

  /// Gives a new id to a future whose task is being reported. The scheduler counts the submitter as a holder.
  void assign_id(FutureState& future);
  /// The task's id. A local task that the scheduler does not know yet is reported first.
  TaskId ensure_id(FutureState& future) {
    if (!future.has_id()) listener_->report_task(future);
    return future.id;
  }
  template <class Ids = TaskIds>
  [[nodiscard]] Ids ensure_ids(std::span<FutureState* const> futures) {
    Ids ids;
    ids.reserve(futures.size());
    for (FutureState* future : futures) ids.push_back(ensure_id(*future));
    return ids;
  }

  // Outcomes. A future whose value or failure is here already keeps it.

  /// The future must not have settled. The watcher is unlinked before its observer is notified.
  static void watch(Watcher& watcher) { watcher.future->watchers.push_back(watcher); }
  static void unwatch(Watcher& watcher) {
    if (List<Watcher>::linked(watcher)) watcher.future->watchers.erase(watcher);
  }
  /// Takes over the references in `inner`, which are the futures inside the value.
  void set_value(FutureState& future, Value&& value, std::vector<FutureState*>&& inner,
                 FutureState::Status status = FutureState::Status::ready);
  void set_failure(FutureState& future, FailurePtr failure);
  /// Applies the results among the scheduler's orders.
  void receive(Orders& orders);
  /// Fails every unfinished future, and every task that is submitted later.
  void disconnect(const FailurePtr& failure);
  /// Null while the connection to the scheduler lasts.
  [[nodiscard]] const FailurePtr& disconnected() const { return disconnected_; }
  /// Must follow any call that may have notified an observer, before the lock is released.
  void run_deferred() {
    if (listener_ != nullptr) listener_->run_deferred();
  }

  // Fetches and replicas.

  /// Has the value fetched as soon as it exists. A prefetch, for a task that has not started, may wait for memory.
  void demand(FutureState& future, bool is_prefetch = false);
  /// Starts queued fetches, as far as the limits and the listener allow.
  void start_fetches();
  /// A worker has answered a FetchOrder.
  void on_fetched(Result& result);
  void on_fetch_failed(TaskId id);
  /// Moves the value out of a `cached` future, which becomes `remote` again.
  [[nodiscard]] static Value take_cached(FutureState& future);
  /// Makes this worker store a replica of the value, and fetches it if need be.
  void add_replica(TaskId id);
  /// Drops the reference that `add_replica` took while the value was missing.
  void end_replication(FutureState& future);
  void drop_replica(TaskId id);
  /// This worker's replica has turned out to be unreadable.
  void lose_replica(FutureState& future);
  [[nodiscard]] const FetchQueue& fetches() const { return fetches_; }

  /// The number of futures, with and without an id.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// The number of futures that have never settled.
  [[nodiscard]] std::size_t pending_count() const { return size_ - settled_; }
  /// Visits the futures that have an id.
  template <class Visit>
  void for_each(Visit visit) const {
    by_id_.for_each(visit);
  }

 private:
  [[nodiscard]] FutureState& allocate() {
    FutureState& future = slab_.make(session_);
    ++size_;
    return future;
  }
  [[nodiscard]] TaskId next_id();
  void release_each(std::vector<FutureState*>& futures);
  void collect(FutureState& future);
  void collect_one(FutureState& future);
  void publish(FutureState& future, FutureState::Status status);
  void apply(Result& result);
  void queue_fetch(FutureState& future);
  void end_fetch(FutureState& future);
  void report_fetch_failure(FutureState& future);
  void report_replica(FutureState& future);

  Outbox& outbox_;
  Session* session_;
  Listener* listener_ = nullptr;
  PeerId self_{};
  std::uint64_t last_sequence_ = 0;
  std::uint64_t last_finish_order_ = 0;
  FailurePtr disconnected_;

  Slab<FutureState> slab_;
  IdTable<FutureState> by_id_;
  std::size_t size_ = 0;
  std::size_t settled_ = 0;
  std::vector<FutureState*> to_collect_;
  bool collecting_ = false;

  // The setup that root tasks wait for: a client's latest, or the latest that has succeeded on a worker.
  TaskId last_setup_{};
  SetupPolicyCache setup_policies_;
  FetchQueue fetches_;  // Each entry owns a reference to its future until the fetch is over.
};

/// Keeps a future alive until the end of a scope. Unlike a Handle, it is for use under the session's lock.
class ScopedReference {
 public:
  ScopedReference(FutureTable& table, FutureState& future) : table_{table}, future_{future} {
    FutureTable::retain(future);
  }
  ScopedReference(const ScopedReference&) = delete;
  ScopedReference& operator=(const ScopedReference&) = delete;
  ~ScopedReference() { table_.release(future_); }

 private:
  FutureTable& table_;
  FutureState& future_;
};

}  // namespace weft::detail::client
