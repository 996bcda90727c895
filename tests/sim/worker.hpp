#pragma once

#include <deque>
#include <set>

#include "tests/sim/process.hpp"
#include "tests/sim/task_caller.hpp"
#include "worker/core/worker_core.hpp"

namespace sim {

using weft::detail::worker::CoreSettings;
using weft::detail::worker::LocalTask;
using weft::detail::worker::Outcome;

using weft::detail::worker::TaskThread;
using weft::detail::worker::WorkerCore;

/// A simulated worker: the real core, with threads that interpret scripts, one step in each event.
class Worker final : public Process, worker::Host {
 public:
  Worker(Cluster& cluster, PeerId peer, std::size_t spec_index, CoreSettings settings);
  ~Worker() override;

  /// The running tasks, as the control block would show them.
  [[nodiscard]] std::vector<WorkerExit::Suspect> suspects() const;
  /// Answers a fetch as the data port does, but at once.
  [[nodiscard]] Result supply(TaskId task);

  /// Counts over all workers and scenarios, so that a test can check that spilling and its faults really occur.
  struct SpillTotals {
    std::uint64_t written = 0;
    std::uint64_t read = 0;
    std::uint64_t refused = 0;
    std::uint64_t damaged = 0;
  };
  static SpillTotals& spill_totals();
  /// Likewise, the children that were started on the thread of their parked parent.
  static inline std::uint64_t children_on_parked_threads = 0;

  const std::size_t index;  ///< The position among the cluster's workers. A restarted worker keeps it.
  bool reachable = true;    ///< Whether other processes can connect to the data port.

 private:
  friend class TaskCaller;

  /// The interpreter's state for one task on a thread's stack.
  struct Frame {
    LocalTask* task;
    Arguments arguments;
    Script script;
    std::uint64_t number;
    std::size_t next_step = 0;
    std::vector<FutureState*> children{};
    std::vector<FutureState*> to_absorb{};  // The futures whose values the task has yet to read, the next one last.
    FutureState* to_cancel = nullptr;
    std::optional<Value> being_read{};  // The spilled form of the next value to absorb.
    std::unique_ptr<client::Wait> wait{};
    bool passed_barrier = false;           // A member of a gang passes one barrier before its script.
    std::optional<Outcome> outcome{};      // Set while a member waits for the rest of its gang to end.
    std::unique_ptr<TaskCaller> caller{};  // Set for a task that runs a Job instead of a script.
  };
  struct Thread final : TaskThread {
    std::vector<Frame> frames;
    std::uint64_t generation = 0;  // A step that was scheduled in an earlier generation has been replaced.
  };

  [[nodiscard]] Time now() override { return cluster_.now(); }
  [[nodiscard]] const Function* find_function(FunctionId which) override {
    if (which == Job::function().id) return &Job::function();
    return which == function().id ? &function() : nullptr;
  }
  [[nodiscard]] TaskThread* create_thread() override {
    Thread& thread = threads_.emplace_back();
    thread.index = threads_.size() - 1;
    return &thread;
  }
  void wake(TaskThread& woken) override;
  void write_to_disk(std::vector<SpillItem> batch) override;
  void push(const std::string& address, TaskId task_id, const Bytes& value) override;
  void prepare_upload(Upload order) override;
  void warn(std::string text) override;
  /// Of the two workers that have a GPU, one lets its tasks share it.
  [[nodiscard]] bool is_pipelined(const Function&) override { return index == 0; }

  void on_orders(Orders& orders) override { core_.receive(orders); }
  [[nodiscard]] Time tick(Time now) override { return core_.tick(now); }
  void complete_report() override { core_.complete_report(); }
  FutureState& share_part(const Bytes& part, std::uint64_t hash, const ResourceSet&) override {
    return core_.share_part(client::shared_part_call(part, hash));
  }
  void after_event() override;

  void measure();
  [[nodiscard]] Duration disk_time();
  [[nodiscard]] std::optional<Value> read(const Value& spilled);
  [[nodiscard]] std::optional<Value> take_value(Thread& thread, Frame& frame, FutureState& future);

  void schedule_step(Thread& thread, Duration delay);
  void time_out_after(Thread& thread, Duration delay);
  void step(Thread& thread);
  Frame& push_frame(Thread& thread);
  void absorb_next(Thread& thread, Frame& frame);
  void run_step(Thread& thread, Frame& frame, const Step& step);
  void end_script(Thread& thread, Frame& frame);
  void finish_task(Thread& thread, Outcome outcome);

  WorkerCore core_;
  std::map<TaskId, ActorObject> objects_;
  std::deque<Thread> threads_;
  std::set<std::uint32_t> setups_done_;
  bool measuring_ = false;
  bool last_write_failed_ = false;
};

}  // namespace sim
