#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/core/memory/memory_use.hpp"
#include "worker/core/rebalancer.hpp"
#include "worker/core/reporting/running_tasks.hpp"
#include "worker/core/scheduling/thread_limiter.hpp"
#include "worker/core/task_canceller.hpp"
#include "worker/core/task_lifecycle.hpp"
#include "worker/core/tasks/context.hpp"

namespace weft::detail::worker {

/// Decides what a worker runs, on which thread, and what it tells the scheduler. It does no I/O, and reaches the clock
/// and threads only through its Host, so the simulator runs it unchanged. It is not thread-safe.
///
/// This class only routes events to the components that are its members. Each may use only those declared before it.
class WorkerCore final : client::FutureTable::Listener {
 public:
  /// The table and the outbox must outlive the core.
  WorkerCore(Host& host, client::FutureTable& futures, client::Outbox& outbox, CoreSettings settings);
  WorkerCore(const WorkerCore&) = delete;
  WorkerCore& operator=(const WorkerCore&) = delete;
  ~WorkerCore();

  // Events from task threads.

  /// The caller gets a reference to the child's future.
  [[nodiscard]] FutureState& submit_child(LocalTask& parent, client::Call&& call) {
    return lifecycle_.submit_child(parent, std::move(call));
  }
  /// As TaskLifecycle::share_part.
  [[nodiscard]] FutureState& share_part(client::Call&& call) { return lifecycle_.share_part(std::move(call)); }
  /// As in GpuQueue.
  void on_gpu_drained(const LocalTask& borrower) { gpu_.on_drained(borrower); }
  [[nodiscard]] std::vector<const LocalTask*> gpu_suspects() const { return gpu_.suspects(); }
  /// Puts the future's task on top of the thread's stack, if it is a ready child of the task that is there now.
  [[nodiscard]] bool start_inline(TaskThread& thread, FutureState& future) {
    LocalTask* child = task_of(future);
    const LocalTask& parent = *thread.top;
    if (child == nullptr || child->parent != &parent || child->cpus != 1 || parent.cpus != 1 || slots_.is_next_wide())
      return false;
    if (child->stage != LocalTask::Stage::ready) {
      // A held child takes no thread of its own here. The slot makes sure that nothing keeps it in the ready queue.
      if (!limiter_.holds(*child) || thread.slots == 0 || !admission_.admits_inline(*child, thread)) return false;
      limiter_.release(*child);
      return slots_.start_inline(thread, *child);
    }
    return admission_.admits_inline(*child, thread) && slots_.start_inline(thread, *child);
  }
  /// For a task that keeps its slots while weft makes it wait.
  void set_timeout_paused(LocalTask& task, bool paused) { paused ? timeouts_.pause(task) : timeouts_.resume(task); }
  /// Returns false if the top task has seceded already.
  bool secede(TaskThread& thread);
  void cancel(FutureState& future);
  /// Forgets an idle thread, unless it is one of the few that are worth keeping. Returns whether it is to exit.
  [[nodiscard]] bool retire(TaskThread& thread) { return slots_.retire(thread); }
  [[nodiscard]] bool has_surplus_threads() const { return slots_.has_surplus_threads(); }
  /// Whether an idle thread can expect a task from a push. Results are then reported with the next tick, and not as
  /// soon as the worker idles.
  [[nodiscard]] bool expects_pushes() const { return tasks_.planned_count() != 0 && tasks_.unstarted_count() != 0; }
  /// An idle thread has polled for pushes in vain, so what it lacks may depend on the unreported results.
  void on_no_push() { flush_if_running_low(has_free_slots()); }
  [[nodiscard]] bool has_free_slots() const { return slots_.free_slots() > 0; }

  // After each of the following, the thread must sleep until its state is `running`.

  void rejoin(TaskThread& thread);
  /// Lets the next task that lacks slots have those of the top task. With `to_new_task`, one that has yet to start goes
  /// before those that resume, or else tasks that poll could pass the slots among themselves for ever.
  void yield(TaskThread& thread, bool to_new_task = false);
  /// `runnable` is the only future of an endless wait, if the thread has the stack to run its task. The thread may then
  /// wake with that task on top, as after `start_inline`.
  void park(TaskThread& thread, client::Wait& wait, bool has_deadline, const FutureState* runnable = nullptr);
  /// The deadline of a parked thread has passed.
  void on_wait_timeout(TaskThread& thread);
  /// Has the top task wait for the other members of its gang, unless it has been stopped.
  void enter_collective(TaskThread& thread, Collective::Kind kind, Value value);
  /// The same for the collective at a gang's end. A result that is cheap to send goes along, so that it cannot be lost
  /// with this worker once the other members' results are published.
  void end_gang(TaskThread& thread, const Outcome& outcome);
  /// The code of the top task has returned.
  void finish(TaskThread& thread, Outcome&& outcome);

  // Events from the scheduler, other workers and the clock.

  void receive(Orders& orders);
  /// Another worker has pushed a result.
  void on_pushed(TaskId id, Bytes value);
  /// Returns the time of the next tick, or `never`.
  [[nodiscard]] Time tick(Time now);
  /// The cluster has ended, and this process goes on. Cancels every task, and drops the replicas.
  void shut_down(const FailurePtr& failure);
  /// Adds the task counts and the load to the report that is about to be sent.
  void complete_report();
  enum class Route : std::uint8_t { direct, through_scheduler };
  /// A value for another worker or a client. Parts of it may be on disk or on a GPU.
  [[nodiscard]] Result serve(TaskId id, Route route = Route::direct);
  /// Sends a value to a peer by way of the scheduler.
  void upload(Result result, PeerId to);

  // Memory, as MemoryManager describes it. A thread that is refused asks again after an `on_written` or `end_read`.

  void on_measured(std::uint64_t resident_bytes);
  void on_written(std::vector<SpillItem> batch, const std::string& error);
  [[nodiscard]] bool make_room(std::uint64_t bytes) { return memory_.make_room(bytes); }
  [[nodiscard]] std::optional<Value> use(FutureState& future) { return memory_.use(future); }
  [[nodiscard]] std::optional<Value> begin_read(FutureState& future, LocalTask* reader) {
    return memory_.begin_read(future, reader);
  }
  void end_read(FutureState& future, const Value& spilled, const std::optional<Value>& read) {
    memory_.end_read(future, spilled, read);
  }
  /// This spilled form of a task's value could not be read back.
  void on_unreadable(TaskId id, const Value& spilled);

  [[nodiscard]] MemoryUse memory_use() const;
  [[nodiscard]] ActivitySnapshot activity() const { return load_.activity(); }
  /// For a heartbeat.
  [[nodiscard]] RunningTasks survey() {
    return survey_running_tasks(slots_.holders(), slots_.waiters(), tasks_.function_stats(), context_.host.now());
  }
  /// As TaskCanceller::exit_reason.
  [[nodiscard]] const std::string& exit_reason() const { return canceller_.exit_reason(); }

  /// Recounts what the components cache. It walks everything, so only tests call it.
  void check_invariants() const;

 private:
  // FutureTable::Listener.
  void report_task(FutureState& future) override { reporter_.ensure_reported(future); }
  void on_unreferenced(FutureState& future) override { lifecycle_.on_unreferenced(*task_of(future)); }
  [[nodiscard]] FutureState::Status on_large_value(FutureState& future) override { return buffer_.add_result(future); }
  void on_resident_destroyed(FutureState& future) override { buffer_.remove(future.value); }
  [[nodiscard]] bool may_fetch(std::uint64_t size, std::uint64_t bytes_in_flight, bool is_prefetch) override;
  void run_deferred() override { lifecycle_.run_deferred(); }

  void end_collective(Collective& collective);
  void enter(TaskThread& thread, Collective::Kind kind, std::vector<Value> values);
  void end_actor(TaskId id, LocalActor::Ending ending);
  void add_surviving_child(const SurvivingChild& child);
  void start_upload(const Upload& order);
  void flush_if_running_low(bool is_idle);

  Context context_;
  TaskTable tasks_{context_};
  SpillBuffer buffer_{context_.settings.memory_limit != 0};
  SetupQueue setups_;
  GpuQueue gpu_;
  ActorHost actors_{context_};
  Timeouts timeouts_{context_};
  Reporter reporter_{context_, tasks_, buffer_};
  ResultPusher pusher_{context_};
  SlotScheduler slots_{context_, tasks_, buffer_, reporter_, timeouts_, gpu_};
  ThreadLimiter limiter_{context_, tasks_, slots_};
  MemoryManager memory_{context_, buffer_, reporter_, slots_};
  MemoryAdmission admission_{context_, slots_, memory_};
  LoadReporter load_{context_, tasks_, slots_, limiter_, admission_, setups_, actors_};
  TaskLifecycle lifecycle_{context_, tasks_,  buffer_,    reporter_, pusher_, slots_,
                           limiter_, memory_, admission_, setups_,   gpu_,    actors_};
  TaskCanceller canceller_{context_, tasks_, reporter_, timeouts_, slots_, actors_, lifecycle_};
  Rebalancer rebalancer_{context_, tasks_, reporter_, slots_, limiter_, gpu_, load_, lifecycle_};
};

}  // namespace weft::detail::worker
