#pragma once

#include <array>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/containers/id_table.hpp"
#include "common/containers/slab.hpp"

#include "scheduler/core/archive.hpp"
#include "scheduler/core/blame_book.hpp"
#include "scheduler/core/deadlock.hpp"
#include "scheduler/core/failure_book.hpp"
#include "scheduler/core/gathering.hpp"
#include "scheduler/core/pools.hpp"
#include "scheduler/core/setup_registry.hpp"
#include "scheduler/core/spread.hpp"
#include "scheduler/core/wait_group.hpp"
#include "scheduler/core/workforce.hpp"

namespace weft::detail {

/// What is known of workers that are not here.
struct Outlook {
  std::optional<ResourceSet> job_worker{};  ///< What those of a batch job would have.
  bool can_grow = true;                     ///< Others than the expected may come.
  bool jobs_pending = false;                ///< Slurm has some in its queue, so waiting for them does not count.
  std::string note{};                       ///< For error messages.
};

struct TaskCounts {
  std::uint64_t waiting = 0;
  std::uint64_t running = 0;
  std::uint64_t seceded = 0;
  std::uint64_t finished = 0;
  std::uint64_t failed = 0;
  std::uint64_t held = 0;
};

/// The task graph, and every decision about it. It does no I/O and reads no clock, so the simulator runs it as it is.
/// Its owner feeds it events, calls `schedule` after a batch of them and for as long as it `wants_pass`, and sends
/// the mail.
class SchedulerCore {
 public:
  struct Settings {
    Duration no_workers_timeout = std::chrono::minutes{10};
    /// For recipes of finished tasks, and for the values that only recipes keep.
    std::uint64_t recipe_budget = std::uint64_t{128} << 20;
    /// For large values that retiring workers leave here when there is no other worker.
    std::uint64_t refuge_budget = std::uint64_t{1} << 30;
    /// For small results. Past it, workers keep all but the tiniest.
    std::uint64_t result_budget = std::uint64_t{256} << 20;
    /// From this size on, a value has a say in the order of tasks, and from 16 times that, it is handed on in a tree.
    std::uint64_t bulky_bytes = std::uint64_t{256} << 10;
    /// A pass places this many tasks, and follows events to this many, which takes a few milliseconds.
    std::size_t steps_per_pass = 8192;
    bool checkpointing = false;
  };

  explicit SchedulerCore(Settings settings);
  SchedulerCore(const SchedulerCore&) = delete;
  SchedulerCore& operator=(const SchedulerCore&) = delete;
  ~SchedulerCore();

  // Events.

  [[nodiscard]] PeerId add_client();
  /// No other worker may have its name.
  [[nodiscard]] PeerId add_worker(WorkerProfile profile, Time now);
  /// Gives the worker nothing more, until it is known how it died.
  void suspend(PeerId worker);
  void remove_peer(PeerId id, const WorkerExit& death, Time now);
  /// The worker is to finish what it has started and hand over its values.
  void drain(PeerId worker);
  /// Throws ProtocolError, after which the sender must be removed.
  void receive(PeerId sender, Report& report, Time now);
  void set_outlook(Outlook outlook);
  /// A worker of this name is starting or being restarted or, without a capacity, no longer is.
  void expect_worker(const std::string& name, std::optional<ResourceSet> capacity);
  /// Starts whatever copying is needed. True once there are enough copies, or there never will be.
  [[nodiscard]] bool replicate(TaskId id, std::size_t copies);
  /// Tells every client.
  void warn(const std::string& text);
  /// Fails the tasks that no present worker can take, because none will come.
  void give_up_on_workers(const std::string& reason);
  /// Call it a few times a second.
  void tick(Time now);

  // From the checkpoint store.
  /// Salts the keys of lambdas, which have no name that outlasts a build.
  void set_build(std::string_view build);
  void looked_up(Key key, std::optional<Archived> found);
  void loaded(const ArchiveOrders::Load& load, Value value);
  /// The task is computed again, and saved again.
  void load_failed(const ArchiveOrders::Load& load);
  void saved(Key key, bool kept);

  void schedule(Time now);

  // Commands.

  /// The peers that have orders waiting.
  [[nodiscard]] std::vector<PeerId> take_addressees() { return std::exchange(addressees_, {}); }
  [[nodiscard]] bool wants_pass() const { return pass_due_ || !addressees_.empty() || is_behind(); }
  /// The peer's next batch, which the caller clears, or null. It is only asked for when the peer can take it.
  [[nodiscard]] Orders* next_orders(PeerId id);
  [[nodiscard]] ArchiveOrders take_archive_orders() { return std::exchange(archive_orders_, {}); }
  /// Warnings for the scheduler's own log.
  [[nodiscard]] std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

  // Questions.

  /// Whether earlier events, such as a client's leaving, have consequences still to come.
  [[nodiscard]] bool is_behind() const { return has_backlog() || !leaderless_calls_.empty(); }
  /// Whether a draining worker can end without any loss.
  [[nodiscard]] bool drained(PeerId worker);
  [[nodiscard]] TaskCounts counts() const;
  /// Every task that is neither computing nor over, by its reason. The most alarming come first.
  [[nodiscard]] std::vector<WaitGroup> explain() const;
  [[nodiscard]] const FailureBook& failures() const { return failures_; }
  [[nodiscard]] bool has_pending_tasks() const { return pending_count_ > 0; }
  [[nodiscard]] bool has_fired_tasks() const { return fired_count_ > 0; }
  /// Whether large results are still on their way to the checkpoint.
  [[nodiscard]] bool is_saving() const { return !unsaved_.empty() || !saves_under_way_.empty(); }
  /// Those of them that the store has not heard of.
  [[nodiscard]] std::size_t unsaved_count() const;
  [[nodiscard]] const DurableCounts& durable_counts() const { return durable_counts_; }
  [[nodiscard]] const std::map<std::string, Peer*>& workers() const { return workforce_.by_name(); }
  /// Without the suspended.
  [[nodiscard]] std::size_t worker_count() const {
    return workforce_.count(Roster::usable) + workforce_.count(Roster::leaving);
  }
  [[nodiscard]] const std::map<FunctionId, FunctionRecord>& functions() const { return functions_; }
  [[nodiscard]] const std::map<ResourceSet, Pool>& pools() const { return pools_.all(); }
  [[nodiscard]] std::uint64_t recipe_bytes() const { return recipe_bytes_; }
  [[nodiscard]] bool out_of_peer_ids() const { return last_peer_ == max_peers; }

  /// Recounts what the fast paths cache. It walks everything, so only tests call it.
  void check_invariants() const;

 private:
  using State = Task::State;

  /// The durable tasks with one key that have no result yet.
  struct Call {
    Task* runner = nullptr;                  ///< None while the answer to a lookup is due.
    absl::InlinedVector<TaskId, 1> waiting;  ///< The next to run is last. Some may have left the gate.
  };
  struct Save {
    TaskId id;
    Key key;
    std::uint64_t size;
    bool handed_over;
  };

  /// The dependents, from `next` on, that have yet to learn that an input has ended.
  struct Unsettled {
    Task::Dependents dependents;
    std::size_t next;
    FailurePtr failure;
  };
  /// A peer that has gone, and whose tasks are still being let go.
  struct Departure {
    PeerId peer;
    FailurePtr failure;  ///< For a client's, which are cancelled.
    bool seeks_fired;    ///< A first round finds those to spare.
    TaskId next{};
    TaskIds to_spare{};
  };

  // reports.cpp: what peers say.
  void take_rows(Peer& sender, Report& report);
  void submit(Peer& sender, TaskSpec& spec);
  void hold(Peer& sender, TaskId id, bool tell_now);
  void release(Peer& sender, TaskId id);
  void fire(TaskId id);
  void end_fired(Task& task, const Failure* failure);
  void take_result(Peer& worker, Result& result);
  void take_back(Peer& worker, TaskId id, bool failed);
  void note_wait(Peer& worker, TaskWait& waiting);
  [[nodiscard]] Task* task_on(const Peer& worker, TaskId id) const;
  [[nodiscard]] FunctionRecord& function(FunctionId id);

  // graph.cpp: states, dependencies and what is remembered.
  void set_state(Task& task, State state);
  void set_grip(Task& task, Task::Grip grip);
  void need(Task& task);
  void unneed(Task& task);
  void review_later(Task& task);

  void review(Task& task);
  void shelve(Task& task);
  void forget(Task& task);
  void requeue(Task& task);
  void evaluate(Task& task);
  void complete(Task& task, State state, const Peer* reporter);
  void fail(Task& task, const FailurePtr& failure, const Peer* reporter = nullptr);
  void fail_each(std::vector<Task*> doomed, const FailurePtr& failure);
  void raise_level(Task& task, std::uint8_t level);

  // backlog.cpp: consequences that may take several passes.
  [[nodiscard]] bool take_step();
  [[nodiscard]] bool has_backlog() const;
  void catch_up();
  void settle(Task::Dependents& dependents, std::size_t next, const FailurePtr& failure, std::vector<Task*>& doomed);
  void urge(Task& task);
  void urge_some();
  [[nodiscard]] bool clear_up(Departure& departure);
  void spare_some(TaskIds& needed);
  [[nodiscard]] bool cancel_if_abandoned(Task& task);

  // joins.cpp: tasks that need no worker.
  [[nodiscard]] bool try_to_decide(Task& race);
  void finish_join_later(Task& join);

  // setups.cpp: calls that every worker runs.
  void add_setup(Peer& client, TaskSpec& call);
  void send_setup(const TaskSpec& call, Peer& worker);
  void drop_unused_setups();

  // families.cpp: parents and children.
  void adopt(Peer& sender, Task& child, const TaskSpec& spec);
  void keep_child(Task& child);
  void keep_children(Task& parent);
  void keep_result_for_parent(Task& child);
  void disown_children(Task& parent);
  void leave_parent(Task& child);
  void cancel(Task& task, const FailurePtr& failure);
  void cancel_descendants(Task& task);
  [[nodiscard]] static std::vector<Task*> pending_descendants(const Task& task);
  void fail_all(const std::vector<Task*>& descendants, const Task& ancestor);
  static void offer_children(const Task& parent, Orders& orders);

  // values.cpp: where values are, and their recipes.
  void pin_contents(Task& task, TaskIds futures);
  void unpin_contents(Task& task);
  void add_copy(Peer& worker, TaskId id);
  void remove_copy(Task& task, Peer& worker);
  void drop_copies(Task& task);
  void take_miss(Peer& sender, const FetchFailure& miss);
  void start_relays(Peer& receiver);
  void take_upload(Peer& worker, Result& upload);
  void end_relay(PeerId receiver, Result* value, TaskId id);
  [[nodiscard]] std::vector<Peer*> choose_replicas(const Task& task, std::size_t count);
  void begin_handover(Peer& worker);
  void continue_handovers();
  void hand_over_values(Peer& worker, std::size_t count);
  void account_recipe(Task& task);
  void drop_recipe(Task& task);
  void trim_recipes();

  // spreading.cpp: which copy a reader is sent to.
  [[nodiscard]] static Result pointer_to(const Task& task, const Peer* source);
  [[nodiscard]] bool is_rationed(const Task& task, const Peer& reader) const;
  [[nodiscard]] Result direct_reader(const Task& task, Peer& reader);
  void queue_reader(const Task& task, Peer& reader);
  void end_reading(const Task& task, PeerId reader);
  void serve_line(TaskId id, Spread& spread);
  void end_spread(TaskId id);
  void expire_readers();

  // footprint.cpp: the order that keeps memory low, and the scheduler's own share of results.
  [[nodiscard]] bool is_bulky(const Task& task) const {
    return task.state == State::stored && task.extra->size >= settings_.bulky_bytes;
  }
  void await_readers(Task& value);
  void expect_reader(Task& value, Task& reader);
  void mark_read(Task& value);
  void begin_reading(Task& task);
  [[nodiscard]] bool holds_back(const Task& task);
  void set_small_limit();
  void deny_relief();

  // durability.cpp: keys, lookups and saves.
  [[nodiscard]] Key key_of_call(FunctionId function, const Value& arguments, const TaskPolicyPtr& policy) const;
  void make_key(Task& task);
  void mix_keys(const std::vector<Task*>& members);
  void join_call(Task& task);
  [[nodiscard]] Task* next_at_gate(Call& call) const;
  void run_next_call(Key key);
  void leave_call(Task& runner);
  void share_result(Key key, const Value& value, const TaskIds& futures);
  void save(Task& runner);
  void start_saves();
  /// One result for each slot may wait for the store, or tasks that end together would all idle afterwards.
  [[nodiscard]] bool saves_lag() const { return unsaved_.size() > workforce_.slots(); }
  void take_save(TaskId id, Value* value);
  void stop_saving(Task& task);
  [[nodiscard]] Task* runner_for(const Task& task) const;

  // loading.cpp: large results on their way from the checkpoint.
  void want_load(const Task& task, Peer& receiver);
  void start_loads();
  void start_loads(Peer& receiver);
  Peer* end_load(const ArchiveOrders::Load& load);
  void release_loads(Peer& receiver);

  // gangs.cpp: tasks that start, meet and end together.
  void enlist(Peer& sender, Task& task);
  void muster(Task& member);
  void take_meeting(Peer& worker, Collective& meeting);
  void break_up(Gathering& gang, const FailurePtr& setback);
  void member_left(Task& member);
  void review_gang(Task& member);
  static void disband(Gathering& gang);

  // gang_placement.cpp: where they run.
  void place_gangs(Pool& pool);
  void start_gang(Gathering& gang, std::vector<Peer*>& hosts);
  void earmark(Gathering& gang, std::vector<Peer*> able);
  void clear_earmarks();
  void review_earmarks();
  [[nodiscard]] bool may_pass_earmark(const Peer& worker, const Task& task) const;

  // placement.cpp: who runs what.
  void enqueue(Task& task);

  [[nodiscard]] bool may_place();
  void place_plain();
  [[nodiscard]] bool can_line_up(const Task& task, const Peer& worker) const;
  void place_special(Pool& pool);
  [[nodiscard]] bool place_among(const std::vector<Peer*>& asked, Pool& pool);
  [[nodiscard]] bool is_fit_to_go(Task& task);
  [[nodiscard]] Peer* holder_of_inputs(const Task& task) const;
  [[nodiscard]] Peer* worker_to_overtake(const Task& task);
  [[nodiscard]] Peer* worker_to_follow(const Task& task) const;

  // assignments.cpp: a task's stay on a worker.
  void assign(Task& task, Peer& worker, bool pinned = false);
  void send(Task& task, Peer& worker, bool pinned);
  void attach(Task& task, Peer& worker);
  static void unreserve(Task& task);
  void detach(Task& task);
  void withdraw(Task& task);
  void recall_for_lost_inputs();
  void steal();
  void recall_gpu_tasks();

  // watchdog.cpp: waits that cannot end.
  void starve(Pool& pool);
  void watch_starved_pools(Duration elapsed);
  void fail_pool(Pool& pool, std::string why);
  [[nodiscard]] std::string describe_shortage(const ResourceSet& needs) const;
  [[nodiscard]] bool expected_worker_fits(const ResourceSet& needs) const;
  void break_deadlocks();

  // explanation.cpp: why tasks wait.
  [[nodiscard]] WaitGroup explain_pool(const Pool& pool) const;

  // peers.cpp: arrivals, departures and mail.
  [[nodiscard]] Peer& new_peer();
  [[nodiscard]] Peer* find_peer(PeerId id) const;
  void lose_worker(Peer& worker, const WorkerExit& death);
  [[nodiscard]] std::vector<std::pair<Task*, FailurePtr>> charge_values(const Peer& worker, const WorkerExit& death);

  [[nodiscard]] bool outlives_workers(Task& task, const Peer& worker) const;
  Orders& mail(Peer& peer);
  void tell(Peer& peer, TaskId id);
  void tell_holders(const Task& task, const Peer* reporter);
  [[nodiscard]] Result describe(const Task& task);

  Settings settings_;
  Time now_{};
  std::optional<Time> last_tick_;

  Slab<Task> task_slab_;
  IdTable<Task> tasks_;
  std::map<FunctionId, FunctionRecord> functions_;
  FunctionRecord* last_function_ = nullptr;
  std::array<std::uint64_t, 7> state_counts_{};
  std::uint64_t pending_count_ = 0;
  std::vector<Task*> to_review_;
  std::vector<Unsettled> unsettled_;
  TaskIds to_urge_;
  std::deque<Departure> departures_;
  std::map<PeerId, FailurePtr> abandoners_;  // The clients among them whose tasks to spare are known.
  std::size_t steps_left_ = settings_.steps_per_pass;
  std::size_t placements_left_ = 0;
  bool pass_due_ = false;

  absl::flat_hash_map<PeerId, std::unique_ptr<Peer>> peers_;
  std::uint32_t last_peer_ = 0;
  std::set<PeerId> clients_;
  std::uint64_t last_batch_ = 0;
  std::vector<PeerId> addressees_;
  std::vector<std::string> warnings_;
  Workforce workforce_;
  Outlook outlook_;
  std::map<std::string, ResourceSet> expected_;
  BlameBook blames_;
  FailureBook failures_;
  SetupRegistry setups_;

  Pools pools_;
  std::map<std::int32_t, std::size_t> assigned_priorities_;
  std::size_t recalls_under_way_ = 0;
  std::set<TaskId> reserving_readers_;  // Assigned tasks with inputs, that have reserved something.
  bool values_were_lost_ = false;
  bool workers_were_lost_ = false;

  std::map<TaskId, Blockage> blockages_;
  TaskId next_searched_{};
  Time next_whole_search_ = never;
  Duration whole_search_pause_{};

  std::uint64_t recipe_bytes_ = 0;
  std::uint64_t refuge_bytes_ = 0;
  List<Task> stored_with_recipes_;   // Oldest first.
  std::vector<Task*> being_copied_;  // So that their recipes can go.
  std::size_t copy_turn_ = 0;
  std::map<TaskId, Spread> spreads_;
  std::deque<PeerId> handing_over_;

  std::uint64_t result_bytes_ = 0;  // Of the small results that are here.
  std::uint32_t small_limit_ = small_value_limit;
  std::uint64_t unread_bytes_ = 0;
  std::size_t readers_ = 0;
  Time last_read_{};
  Time next_denial_{};

  std::uint64_t fired_count_ = 0;
  Time next_fired_warning_{};
  Earmarks earmarks_;

  std::uint64_t build_salt_ = 0;
  absl::flat_hash_map<TaskId, Key> keys_;
  absl::flat_hash_map<Key, Call> calls_;
  std::vector<Key> leaderless_calls_;
  std::deque<TaskId> unsaved_;
  std::vector<Save> saves_under_way_;
  std::deque<PeerId> load_line_;
  std::uint64_t loading_bytes_ = 0;
  std::map<TaskId, Time> first_copies_;  // Values on their way to a worker, and until when others wait for that copy.
  ArchiveOrders archive_orders_;
  DurableCounts durable_counts_;
};

}  // namespace weft::detail
