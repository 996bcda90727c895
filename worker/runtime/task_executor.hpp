#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/session/session.hpp"
#include "worker/core/worker_core.hpp"
#include "worker/gpu_tasks/worker_gpu.hpp"
#include "worker/runtime/process_hooks.hpp"
#include "worker/runtime/push_channel.hpp"
#include "worker/runtime/spill_io.hpp"
#include "worker/runtime/tracer.hpp"

namespace weft::detail::worker {

/// The executor's record of one task thread.
struct ExecutorThread;

/// Owns a worker's task threads. It runs tasks on them as the core directs, and turns the calls that a task makes,
/// such as `submit`, `get` and `secede`, into events for the core.
class TaskExecutor final : public client::TaskHooks {
 public:
  /// `worker_gpu` is null in a CPU worker.
  TaskExecutor(Session& session, WorkerCore& core, SpillIo& spill_io, PushChannel& pushes,
               gpu_tasks::WorkerGpu* worker_gpu, ProcessHooks& process, std::string worker_name);

  /// The task that the calling thread runs, or null.
  [[nodiscard]] static LocalTask* current_task();
  /// For the child of a fork: its one thread runs no task.
  static void forget_current_thread();

  [[nodiscard]] Tracer& tracer() { return tracer_; }

  // For the core, under the session's lock.
  [[nodiscard]] TaskThread* create_thread();
  void wake(const TaskThread& thread);

  /// Has each thread exit once it is idle. Call it under the session's lock.
  void close();
  /// The threads that may still run the program's code, which includes the destructors of its thread_local objects.
  [[nodiscard]] std::size_t live_threads() const;

  // For the session.
  [[nodiscard]] FutureState* submit_child(const Function* function, Writer& arguments,
                                          const SubmitOptions* submit_options) override;
  [[nodiscard]] FutureState* share_part(const Bytes& part, std::uint64_t hash) override;
  [[nodiscard]] TaskId calling_task_id() override;
  void throw_if_stopped() override;
  void set_timeout_paused(bool paused) override;
  void run_inline(Session::Lock& lock, FutureState& future) override;
  [[nodiscard]] bool park(Session::Lock& lock, client::Wait& wait, Time deadline) override;
  [[nodiscard]] std::optional<Value> load_value(Session::Lock& lock, FutureState& future) override;
  void cancel(Session::Lock&, FutureState& future) override { core_.cancel(future); }
  void on_poll(FutureState& future) override;
  void yield_if_polling(Session::Lock& lock) override;
  bool secede() override;
  void rejoin() override;

  /// Takes the calling task, which must be in a gang, through a collective. Returns every member's value, by rank.
  /// Throws if the task is stopped.
  [[nodiscard]] std::vector<Value> run_collective(Collective::Kind kind, Value value);
  /// Has the control block show only the tasks that may have caused an error on the GPU. Call it under the lock, and
  /// exit.
  void publish_gpu_suspects();
  /// Whether a started task's thread is waiting instead of running. Call it without the lock.
  [[nodiscard]] bool is_waiting(const LocalTask& task);

 private:
  [[nodiscard]] ExecutorThread* calling_thread() const;
  [[nodiscard]] LocalTask* calling_task() const;
  [[nodiscard]] bool run_thread(ExecutorThread& thread);
  void free_index(std::size_t index);
  void run_top_task(Session::Lock& lock, ExecutorThread& thread);
  void run_traced_task(Session::Lock& lock, ExecutorThread& thread);
  [[nodiscard]] Outcome invoke_unlocked(Session::Lock& lock, ExecutorThread& thread);
  void release_holds(const LocalTask& task, bool has_failed);
  [[nodiscard]] bool has_polled_for_long(const LocalTask& task);
  void run_child(Session::Lock& lock, ExecutorThread& thread);
  [[nodiscard]] Outcome invoke(LocalTask& task);
  [[nodiscard]] Outcome invoke_with_policy(LocalTask& task);
  [[nodiscard]] Value whole_arguments(const LocalTask& task);
  [[nodiscard]] Outcome invoke_in_gang(LocalTask& task);
  [[nodiscard]] bool await_collective(Collective::Kind kind, Value value = {});
  void await_running(Session::Lock& lock, ExecutorThread& thread, Time deadline = never);
  void sleep_until_running(Session::Lock& lock, ExecutorThread& thread, Time deadline);

  Session& session_;
  WorkerCore& core_;
  SpillIo& spill_io_;
  PushChannel& pushes_;
  gpu_tasks::WorkerGpu* gpu_;
  ProcessHooks& process_;
  supervisor::ControlBlock& control_block_ = process_.control_block();
  std::string worker_name_;
  Tracer tracer_{session_};
  std::atomic<std::size_t> live_threads_{0};
  // Guarded by the session's lock. A thread's index is also that of its entry in the control block.
  std::vector<ExecutorThread*> threads_;
  std::deque<std::size_t> free_indices_;  // The last one is used first.
  std::set<const Function*> warned_of_holds_;
  bool closed_ = false;
};

}  // namespace weft::detail::worker
