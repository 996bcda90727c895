#pragma once

#include <deque>
#include <map>
#include <string>

#include "client/session/ledger.hpp"
#include "common/containers/ready_queue.hpp"
#include "worker/core/glance.hpp"
#include "worker/core/gpu_queue.hpp"
#include "worker/core/job.hpp"
#include "worker/core/setup_queue.hpp"
#include "worker/core/shelf.hpp"

namespace weft::detail {

/// What a task's code has left behind. It owns a reference to each of `futures`.
struct Outcome {
  Value value{};
  std::vector<Cell*> futures{};
  FailurePtr failure{};
  bool forwards = false;    ///< The value is a future, which stands for the real one.
  bool input_lost = false;  ///< Its code has not run, because a spilled input or argument could not be read.
};

/// Decides what a worker runs, on which thread, and what it tells the scheduler. It does no I/O, reads no clock and
/// starts no thread but through its `Host`, so the simulator runs it as it is.
///
/// A child starts here without the scheduler's knowledge. It is reported once it has lasted two ticks, or when its
/// future leaves the worker. One that is born, finished and dropped before that shrinks to a count.
class WorkerCore final : public Ledger {
 public:
  class Host {
   public:
    [[nodiscard]] virtual Time now() = 0;
    [[nodiscard]] virtual const Function* find_function(FunctionId id) = 0;
    /// A new thread, asleep. Null if the system has none to give.
    [[nodiscard]] virtual Strand* new_strand() = 0;
    /// The strand is `running` again, or has a job to run.
    virtual void wake(Strand& strand) = 0;
    /// Answered, later, by `written`.
    virtual void write_out(std::vector<Spill> batch) = 0;
    /// For messages.
    [[nodiscard]] virtual std::string spill_place() { return "its spill folder"; }
    /// The value is on disk or on a GPU. Answered, later, by `upload`.
    virtual void prepare_upload(Upload order) = 0;
    [[nodiscard]] virtual bool is_pipelined(const Function&) { return false; }
    /// A task of this function is next in line for the GPU, and these are the blocks of its inputs. It must not block.
    virtual void expect_on_gpu(FunctionId, const std::vector<Bytes>&) {}
    virtual void warn(std::string text) = 0;

   protected:
    ~Host() = default;
  };

  struct Settings {
    std::string name;
    std::uint32_t slots = 1;
    /// With this many threads parked on futures, or in all, it starts no new roots.
    std::size_t max_parked = 32 + 2 * std::size_t{slots};
    std::size_t max_threads = 2048 + std::size_t{slots};
    std::uint64_t memory_limit = 0;  ///< Zero means none.
  };

  /// How long a task may ignore its stop flag.
  static constexpr Duration stop_grace = std::chrono::seconds{5};

  WorkerCore(Host& host, Settings settings);
  ~WorkerCore() override;

  // Events from task threads. After any from `rejoin` to `finish`, the thread sleeps until its strand is `running` or,
  // at the end of its last job, has been given another.

  [[nodiscard]] Cell& submit_child(Job& parent, Call&& call);
  /// Puts the cell's job on top of the strand, if it is a ready child of the one that is there now.
  [[nodiscard]] bool start_child_here(Strand& strand, Cell& cell);
  /// False if it has seceded already.
  bool secede(Strand& strand);
  void rejoin(Strand& strand);
  void park(Strand& strand, Wait& wait, bool has_deadline);
  /// The top job waits for the rest of its gang, unless it is stopped first.
  void meet(Strand& strand, Collective::Kind kind, Value value);
  /// The deadline of a parked strand has passed.
  void give_up_waiting(Strand& strand);
  void finish(Strand& strand, Outcome&& outcome);
  /// Forgets an idle strand, unless it is one of the few worth keeping.
  [[nodiscard]] bool dismiss(Strand& strand);
  [[nodiscard]] bool has_spare_strands() const { return all_strands_ - busy_strands_ > settings_.slots; }

  void cancel(Cell& cell) override;
  TaskId name(Cell& cell) override;
  void receive(Orders& orders) override;
  [[nodiscard]] Time tick(Time now) override;
  [[nodiscard]] Report& finish_report() override;

  // Memory. A thread that is told to wait asks again after the next `written` or `end_reading`.

  /// What the process and its programs occupy now.
  void measured(std::uint64_t resident_bytes);
  /// `trouble` is empty, or a sentence without its subject: "cannot write to ... Free some space."
  void written(std::vector<Spill> batch, const std::string& trouble);
  /// Starts to spill for that much more. False if the caller should wait for the disk before it takes it.
  [[nodiscard]] bool make_room(std::uint64_t bytes);
  /// The value of a cell that has one, unless it is spilled.
  [[nodiscard]] std::optional<Value> use(Cell& cell);
  /// A spilled cell's value, for the caller to read back. Nothing if it should wait. `reader` may be null.
  [[nodiscard]] std::optional<Value> begin_reading(Cell& cell, Job* reader);

  void end_reading(Cell& cell, const Value& spilled, const std::optional<Value>& read);
  /// The copy on disk has turned out to be unusable.
  void lose(TaskId id, const Value& spilled);
  [[nodiscard]] MemoryUse memory_use() const;

  /// A value for another worker or a client. Parts of it may be on disk or on a GPU.
  [[nodiscard]] Result serve(TaskId id);
  void upload(Result result, PeerId to);
  [[nodiscard]] Glance glance() const;
  /// If not empty, a task will not stop, and this process must end once its report is sent.
  [[nodiscard]] const std::string& reason_to_end() const { return reason_to_end_; }

  /// Recounts what the fast paths cache. It walks everything, so only tests call it.
  void check_invariants() const;

 private:
  friend Job;
  friend Strand;

  /// Why a ready job does not start although there are slots for it.
  enum class Hindrance : std::uint8_t {
    none,
    disk,        ///< Values are being written to make room.
    neighbours,  ///< Running tasks have the memory.
    full,        ///< Values have it, and cannot be written.
  };
  /// Shares of the memory limit.
  struct Marks {
    explicit Marks(const Settings& settings);

    std::uint64_t modest;   ///< Every slot's task could take this much without harm.
    std::uint64_t floor;    ///< This much of values always stays.
    std::uint64_t target;   ///< Spilling starts.
    std::uint64_t ceiling;  ///< Tasks and fetches wait.
    std::uint64_t brim;     ///< With a full disk, even tasks that replace their inputs wait.
  };
  /// The inputs of a task that has more are not looked at one by one whenever memory is weighed.
  static constexpr std::size_t few_inputs = 64;
  static constexpr Duration pause_after_failed_write = std::chrono::seconds{1};

  // jobs.cpp: a job from arrival to outcome.
  [[nodiscard]] Routine& routine_for(FunctionId id, const Function* function);
  [[nodiscard]] Job& new_job(Cell& cell, Routine& routine);
  [[nodiscard]] Job& accept(TaskSpec& spec);
  void admit(Job& job);
  [[nodiscard]] FailurePtr apply_blame(Job& job);
  void unblock(Job& job);
  void catch_up() override;
  void proceed(Job& job);
  void take_outcome(Job& job, Outcome&& outcome);
  void fail(Job& job, FailurePtr failure);
  void conclude(Job& job);
  void end_setup(const Cell& cell);
  void hand_back(Job& job, TaskIds Report::*list);
  void detach(Job& job);
  void destroy(Job& job);
  void dispose(Job& job);
  void abandon(Cell& cell) override;
  [[nodiscard]] bool stores_values() const override { return true; }
  static void move_to(Job& job, List<Job>* list);

  // slots.cpp: who computes.
  void make_ready(Job& job);
  [[nodiscard]] SetupQueue::Verdict check_setups(const Job& job) const;
  [[nodiscard]] bool passes_setups(Job& job);
  void give_gpu_to(Job& job);
  void announce_gpu_inputs(const Job& job);
  void dequeue(Job& job);
  void dispatch();
  void start(Job& job);
  void push_job(Strand& strand, Job& job);
  void resume(Strand& strand);
  void carry_on(Strand& strand);
  void take_slots(Strand& strand);
  void free_slots(Strand& strand);
  void lend_slots(Strand& strand);
  void collect_lent_slots();
  [[nodiscard]] bool takes_roots() const;

  // memory.cpp: what is spilled, and when.
  [[nodiscard]] Cell::State shelve(Cell& cell) override;
  void unshelve(Cell& cell) override { shelf_.remove(cell.value); }
  void shelve_arguments(Job& job);
  [[nodiscard]] bool may_fetch(std::uint64_t size, std::uint64_t flying, bool ahead) override;
  /// Makes room for `wanted` more bytes, but not at the cost of the inputs of `next`.
  void spill(std::uint64_t wanted, const Job* next);
  void watch_write();
  void warn_of_disk(Time now, const std::string& trouble);
  [[nodiscard]] std::uint64_t used_bytes() const { return other_bytes_ + reading_bytes_ + shelf_.bytes(); }
  /// What running tasks are expected to take yet.
  [[nodiscard]] std::uint64_t claimed_bytes(const Strand* except = nullptr) const;

  // admission.cpp: which tasks there is memory for.
  [[nodiscard]] static bool needs_no_memory(const Job& job) {
    return (job.routine->appetite | job.input_bytes) == 0 && !job.arguments_shelved && !job.policy;
  }
  [[nodiscard]] static std::uint64_t bytes_to_read(const Job& job);
  [[nodiscard]] Hindrance weigh(Job& job, const Strand* waiter);
  [[nodiscard]] Job* choose_by_memory(Job& first);
  void learn_appetite(Job& job, const Value& result);
  void review_held_jobs();
  void fail_hopeless_jobs(Time now);

  // stops.cpp: cancellation and timeouts.
  void abort(Job& job, const FailurePtr& failure);
  void abort_one(Job& job, const FailurePtr& failure);
  void abort_descendants(Job& job);
  void interrupt(Job& job, const FailurePtr& reason);
  void start_clock(Job& job);
  void stop_clock(Job& job);
  void ring_alarms(Time now);

  // gang_members.cpp: jobs that start, meet and end with others elsewhere.
  void adjourn(Job& job, Collective& meeting);
  void leave_meeting(Strand& strand);
  void call_off(Job& job, const FailurePtr& reason);

  // reporting.cpp: what the scheduler is told.
  void report_job(Job& job);
  void fail_in_public(Job& job, FailurePtr failure);
  void report_finished_jobs();
  void report_result(Cell& cell, std::size_t small_limit);
  void report_started(Strand& strand);
  void report_waits(Time now);
  void report_wait(Job& job, bool in_full);
  void end_reported_wait(Job& job);
  [[nodiscard]] WorkerLoad load() const;
  [[nodiscard]] bool worth_reporting(const WorkerLoad& now) const;

  // orders.cpp: what it orders.
  void drop(TaskId id);
  void keep(TaskId id);
  void remember(CrashRecord blame);
  void answer_recall(std::uint32_t count, bool nested_only);
  void return_roots();
  void return_overdue_gpu_jobs(Time now);
  /// Takes over a reference to each.
  void hand_back_all(const std::vector<Cell*>& last_first);

  Host& host_;
  Settings settings_;
  Slab<Job> job_slab_;
  std::map<FunctionId, Routine> routines_;
  Routine* last_routine_ = nullptr;
  absl::flat_hash_map<TaskPath, CrashRecord> blames_;
  std::deque<TaskPath> blame_order_;

  List<Job, Unreported> unreported_;  // Oldest first, so a task's parent and inputs come before it.
  std::deque<Job*> finished_to_report_;
  bool reporting_finished_ = false;
  List<Job> unblocked_;
  ReadyQueue<Job> ready_;
  GpuQueue gpu_;
  SetupQueue setups_;
  List<Job> awaiting_setup_;
  List<Job> waiting_;       // Parked or forwarding, and not yet reported as such.
  List<Job> long_waiting_;  // Reported with only some of what they wait for.
  Job::Alarms alarms_;
  std::size_t unstarted_ = 0;
  std::size_t started_ = 0;
  std::uint32_t spare_ = 0;
  std::uint32_t spare_nested_ = 0;

  List<Strand> holding_;  // Those with slots.
  List<Strand> roused_;   // Seceded ones whose wait has just ended.
  List<Strand> resuming_;
  List<Strand> idle_;
  std::uint32_t free_slots_;
  std::size_t parked_ = 0;
  std::size_t busy_strands_ = 0;
  std::size_t all_strands_ = 0;

  Marks marks_{settings_};
  Shelf shelf_;
  std::uint64_t other_bytes_ = 0;  // Resident, but not on the shelf.
  std::uint64_t reading_bytes_ = 0;
  bool writing_ = false;
  bool write_hangs_ = false;
  Time write_began_{};
  std::string disk_trouble_;  // Why the last write failed, if it did.
  Time write_failed_at_{};
  Hindrance held_by_ = Hindrance::none;  // For the first ready job, when it last had a slot to start in.
  std::optional<Time> held_since_;
  std::optional<Time> full_since_;
  std::optional<Time> called_full_until_;  // Or two full workers would pass a task back and forth for ever.
  Time all_workers_full_until_{};          // Every other worker is full too.
  Time next_disk_warning_{};
  Time next_hold_warning_{};

  std::uint64_t tick_ = 0;
  Time last_tick_time_{};
  std::uint64_t received_ = 0;
  Duration usual_duration_;
  WorkerLoad reported_load_{};
  std::uint64_t load_reported_tick_ = 0;
  std::uint32_t throttled_ticks_ = 0;
  std::optional<Time> nothing_spare_until_;
  Time failure_period_end_{};
  std::uint32_t failures_in_period_ = 0;
  bool draining_ = false;
  bool checkpointing_ = false;
  std::size_t small_limit_ = small_value_limit;
  std::string reason_to_end_;
};

}  // namespace weft::detail
