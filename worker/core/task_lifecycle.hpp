#pragma once

#include "worker/core/actors/actor_host.hpp"
#include "worker/core/memory/memory_admission.hpp"
#include "worker/core/memory/memory_manager.hpp"
#include "worker/core/reporting/reporter.hpp"
#include "worker/core/reporting/result_pusher.hpp"
#include "worker/core/scheduling/gpu_queue.hpp"
#include "worker/core/scheduling/setup_queue.hpp"
#include "worker/core/scheduling/slot_scheduler.hpp"
#include "worker/core/scheduling/thread_limiter.hpp"
#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/crash_records.hpp"
#include "worker/core/tasks/task_table.hpp"

namespace weft::detail::worker {

/// The state machine of a local task. It takes each task past what can hold it up, in this order: its turn
/// at an actor, crash records, inputs, setups, the GPU, threads, slots and memory. Then it turns the task's outcome
/// into a result, a retry or a return.
///
/// A method that ends a task may destroy it, and any other task that only this one referred to.
class TaskLifecycle {
 public:
  TaskLifecycle(const Context& context, TaskTable& tasks, SpillBuffer& buffer, Reporter& reporter, ResultPusher& pusher,
                SlotScheduler& slots, ThreadLimiter& limiter, MemoryManager& memory, MemoryAdmission& admission,
                SetupQueue& setups, GpuQueue& gpu, ActorHost& actors)
      : context_{context},
        tasks_{tasks},
        buffer_{buffer},
        reporter_{reporter},
        pusher_{pusher},
        slots_{slots},
        limiter_{limiter},
        memory_{memory},
        admission_{admission},
        setups_{setups},
        gpu_{gpu},
        actors_{actors} {}

  // Arrival.

  void add_crash_record(CrashRecord record) { crash_records_.add(std::move(record)); }
  /// Makes the child a local task if it can run here, and otherwise sends it to the scheduler. The caller gets a
  /// reference to the child's future.
  [[nodiscard]] FutureState& submit_child(LocalTask& parent, client::Call&& call);
  /// Scatters a part of the arguments of children on this worker. The caller gets a reference to its future.
  [[nodiscard]] FutureState& share_part(client::Call&& call);
  /// Records a task that the scheduler has assigned, and adds it to `arrivals` if `admit` must follow.
  void accept(TaskSpec& spec, List<LocalTask>& arrivals);
  /// Makes a new task ready, or has it wait for its inputs or its turn.
  void admit(LocalTask& task) { task.actor != nullptr ? actors_.enqueue(task) : begin(task); }

  /// Does all that has become possible: it advances unblocked tasks, resumes and starts tasks, spills and fetches.
  /// Every event that may have settled a future or freed a resource ends with it.
  void run_deferred();

  // Endings.

  /// Handles the outcome of a task whose code has returned, and which has left its thread.
  void on_outcome(LocalTask& task, Outcome&& outcome);
  void fail(LocalTask& task, FailurePtr failure);
  /// Fails the tasks for which, according to MemoryAdmission, no worker has memory.
  void fail_unschedulable_tasks();
  /// Gives a task without a result back to the scheduler, in the report's list of returns or of retries.
  void return_to_scheduler(LocalTask& task, TaskIds Report::*list = &Report::returns);
  /// Has an actor take its last step once its present call has ended, and returns the calls that have not started.
  void end_actor(LocalActor& actor, LocalActor::Ending ending);

  /// Destroys a task whose future has lost its last reference. A running task runs on, and the scheduler decides about
  /// a reported one.
  void on_unreferenced(LocalTask& task) {
    if (task.future->has_id() || task.stage == LocalTask::Stage::running) return;
    task.stats->counts.cancelled += task.stage != LocalTask::Stage::finished;
    unlink(task);
    tasks_.destroy(task);
  }

  void check_invariants() const;

 private:
  void begin(LocalTask& task);
  void begin_turn(LocalTask& task);
  [[nodiscard]] bool on_turn_outcome(LocalTask& task, Outcome& outcome);
  void serve(LocalTask& task);
  void await_inputs(LocalTask& task);
  void on_unblocked(LocalTask& task);
  void make_ready(LocalTask& task);
  [[nodiscard]] bool passes_setups(LocalTask& task);
  void grant_gpu(LocalTask& task);
  void prefetch_to_gpu(const LocalTask& task);
  void dispatch();
  [[nodiscard]] LocalTask* next_to_start();
  bool start(LocalTask& task);
  void forward(LocalTask& task, FutureState& target);
  void fail_visibly(LocalTask& task, FailurePtr failure);
  void complete(LocalTask& task);
  void finish_setup(const FutureState& setup);
  void dispose(LocalTask& task);
  void leave_actor(LocalTask& task);
  /// Takes the task out of every queue and wait, and marks it as finished.
  void unlink(LocalTask& task) {
    if (task.stage == LocalTask::Stage::finished) return;
    if (task.stage == LocalTask::Stage::ready) slots_.dequeue(task);
    if (task.arguments_spillable) buffer_.remove(task.arguments);
    if (task.policy) gpu_.release(task);
    if (task.actor != nullptr) leave_actor(task);
    tasks_.mark_finished(task);
  }

  const Context& context_;
  TaskTable& tasks_;
  SpillBuffer& buffer_;
  Reporter& reporter_;
  ResultPusher& pusher_;
  SlotScheduler& slots_;
  ThreadLimiter& limiter_;
  MemoryManager& memory_;
  MemoryAdmission& admission_;
  SetupQueue& setups_;
  GpuQueue& gpu_;
  ActorHost& actors_;
  CrashRecords crash_records_;
};

}  // namespace weft::detail::worker
