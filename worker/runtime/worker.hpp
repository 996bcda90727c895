#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/session/session.hpp"
#include "common/os/running_time.hpp"
#include "worker/core/worker_core.hpp"
#include "worker/gpu_tasks/worker_gpu.hpp"
#include "worker/runtime/process_hooks.hpp"
#include "worker/runtime/spill_io.hpp"
#include "worker/runtime/task_executor.hpp"
#include "worker/runtime/value_server.hpp"
#include "worker/runtime/worker_link.hpp"

namespace weft::detail::worker {

/// A worker: it puts together a Session, a WorkerCore, and the components that do the core's I/O, and routes the core's
/// requests to those. A Worker that has started is never destroyed, since the program may keep its futures anywhere.
class Worker final : Host {
 public:
  /// Serves tasks until the process exits. The calling thread becomes the network thread. `descriptor` is that of the
  /// control block which the supervisor shares with this process.
  [[noreturn]] static void serve(FileDescriptor descriptor);

  /// Starts a worker that shares this process, on threads of the hooks' group. `launch` and `process` must never be
  /// destroyed. Throws Error.
  [[nodiscard]] static Worker& start_in_process(const wire::WorkerLaunch& launch, ProcessHooks& process);
  /// Ends a worker that shares its process: cancels its tasks, and gives up its connections, values and files. Each
  /// task thread exits once its task has returned.
  void close();
  /// For a process that is about to die.
  void remove_files() { spill_io_.store().remove_files(); }

  /// The worker that the calling thread belongs to. Null outside a worker.
  [[nodiscard]] static Worker* instance();
  /// Null on a thread that is not running a task.
  [[nodiscard]] static const LocalTask* current_task() { return TaskExecutor::current_task(); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] supervisor::ControlBlock& control_block() const { return process_.control_block(); }
  [[nodiscard]] Session& session() { return session_; }
  [[nodiscard]] TaskExecutor& executor() { return executor_; }
  [[nodiscard]] const WorkerLink& link() const { return link_; }

 private:
  Worker(ProcessHooks& process, const wire::WorkerLaunch& launch);

  [[nodiscard]] std::unique_ptr<gpu_tasks::WorkerGpu> open_gpu(const wire::WorkerLaunch& launch);
  [[noreturn]] void on_gpu_lost(const std::string& error);

  // Host.
  [[nodiscard]] Time now() override { return Clock::now(); }
  [[nodiscard]] Time running_time(Time now) override { return detail::running_time(now); }
  [[nodiscard]] const Function* find_function(FunctionId id) override { return function_by_id(id); }
  [[nodiscard]] TaskThread* create_thread() override { return executor_.create_thread(); }
  void wake(TaskThread& thread) override { executor_.wake(thread); }
  void write_to_disk(std::vector<SpillItem> batch) override { spill_io_.write(std::move(batch)); }
  [[nodiscard]] std::string spill_directory() override { return spill_io_.directory(); }
  void prepare_upload(Upload order) override { values_.prepare_upload(order); }
  void prepare_push(const std::string& address) override { pushes_.prepare_push(address); }
  void push(const std::string& address, TaskId id, const Bytes& value) override { pushes_.push(address, id, value); }
  [[nodiscard]] bool is_pipelined(const Function& function) override;
  void prefetch_to_gpu(FunctionId function, const std::vector<Bytes>& blocks) override;
  void warn(std::string text) override;

  ProcessHooks& process_;
  std::string name_;
  std::string network_thread_name_ = thread_name("weft-worker", process_.thread_group());
  Session session_;
  WorkerCore core_;
  SpillIo spill_io_;
  std::unique_ptr<gpu_tasks::WorkerGpu> gpu_;  // Null in a CPU worker.
  PushChannel pushes_{session_, core_};
  ValueServer values_{session_, core_, spill_io_, pushes_, gpu_.get()};
  TaskExecutor executor_{session_, core_, spill_io_, pushes_, gpu_.get(), process_, name_};
  WorkerLink link_{session_, core_, spill_io_, values_, executor_.tracer(), gpu_.get(), process_, name_};
};

}  // namespace weft::detail::worker
