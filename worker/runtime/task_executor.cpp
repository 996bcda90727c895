#include "worker/runtime/task_executor.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <utility>

#include <weft/error.hpp>

#include "client/session/polling_meter.hpp"
#include "client/session/primitive_requests.hpp"
#include "common/base/happens_before.hpp"
#include "common/base/log.hpp"
#include "common/memory/spilled_value.hpp"
#include "common/os/process.hpp"
#include "worker/profiler/task_threads.hpp"
#include "worker/runtime/openmp.hpp"
#include "worker/runtime/signal_defaults.hpp"
#include "worker/runtime/task_output.hpp"
#include "worker/supervisor/crash_recorder.hpp"

namespace weft::detail::worker {

struct ExecutorThread {
  TaskThread core;
  TaskExecutor* executor = nullptr;
  std::shared_ptr<client::Parker> parker = std::make_shared<client::Parker>();
  supervisor::ControlBlock::RunningTask
      private_entry{};  ///< Stands in for `entry` when the control block has no room for the thread.
  supervisor::ControlBlock::RunningTask* entry =
      &private_entry;       ///< Tells the supervisor, after a crash, which task the thread was running.
  TaskPath polling_task{};  ///< The task that last asked whether a future is done.
  Time polling_since{};
  profiler::RegisteredThread* registration = nullptr;
};

namespace {

using Lock = Session::Lock;
using State = TaskThread::State;

// Every task starts with at least the usual 8 MiB of stack. The rest is for children that run inline.
constexpr std::size_t stack_size = std::size_t{32} << 20;
constexpr std::size_t min_task_stack = (std::size_t{8} << 20) + (std::size_t{64} << 10);
constexpr Duration idle_thread_timeout = std::chrono::seconds{2};
// After polling for this long, a task gives up its slots for a moment at each further poll.
constexpr Duration max_polling_time = std::chrono::seconds{1};

[[gnu::tls_model("initial-exec")]] thread_local ExecutorThread* own_thread = nullptr;

/// Counts its thread out when it is destroyed.
struct ExitNotice {
  ~ExitNotice() {
    tsan::release(live_threads);
    --*live_threads;
  }

  std::atomic<std::size_t>* live_threads;
};

void publish_task(ExecutorThread& thread, const LocalTask* task) {
  thread.entry->path.store(task != nullptr ? task->path : TaskPath::none, std::memory_order_relaxed);
  if (task != nullptr) thread.entry->position.store(task->position, std::memory_order_relaxed);
}

// A forked child that leaves the task's function must not go on as a second copy of the worker. It does not use the
// log, whose lock another thread may have held at the fork.
[[noreturn]] void exit_forked_child(const FailurePtr& failure) {
  std::fflush(stdout);
  if (failure) (void)write_all(STDERR_FILENO, fmt::format("weft[{}]: {}\n", ::getpid(), failure->text));
  ::_exit(failure ? 1 : 0);
}

// A child inherits its parent's priority and durability, unless its own options set them.
TaskPolicyPtr policy_for_child(const LocalTask& parent, const Function* function, const SubmitOptions* submit_options) {
  // A join has no code to run and no result to save.
  if (function != nullptr && is_join(function->id)) return nullptr;
  const TaskPolicy* inherited = parent.policy.get();
  if (inherited == nullptr || (inherited->priority == 0 && !inherited->durable))
    return submit_options != nullptr ? submit_options->policy : nullptr;
  if (submit_options == nullptr && inherited->retries == 0 && inherited->timeout == Duration::zero() &&
      inherited->needs.plain() && inherited->needs.duration == Duration::zero() && inherited->shared_parts.empty() &&
      inherited->label.empty())
    return parent.policy;
  TaskPolicy policy = submit_options != nullptr ? policy_of(submit_options->policy) : TaskPolicy{};
  if (submit_options == nullptr || !submit_options->options.priority) policy.priority = inherited->priority;
  if (submit_options == nullptr || !submit_options->options.durable) policy.durable = inherited->durable;
  return std::make_shared<const TaskPolicy>(std::move(policy));
}

}  // namespace

TaskExecutor::TaskExecutor(Session& session, WorkerCore& core, SpillIo& spill_io, PushChannel& pushes,
                           gpu_tasks::WorkerGpu* worker_gpu, ProcessHooks& process, std::string worker_name)
    : session_{session},
      core_{core},
      spill_io_{spill_io},
      pushes_{pushes},
      gpu_{worker_gpu},
      process_{process},
      worker_name_{std::move(worker_name)} {}

LocalTask* TaskExecutor::current_task() { return own_thread != nullptr ? own_thread->core.top : nullptr; }

void TaskExecutor::forget_current_thread() { own_thread = nullptr; }

// Workers that share a process share its globals, through which a task may get another worker's Client or futures.
inline ExecutorThread* TaskExecutor::calling_thread() const {
  return own_thread != nullptr && own_thread->executor == this ? own_thread : nullptr;
}

LocalTask* TaskExecutor::calling_task() const { return calling_thread() != nullptr ? own_thread->core.top : nullptr; }

TaskThread* TaskExecutor::create_thread() {
  auto thread = std::make_unique<ExecutorThread>();
  if (free_indices_.empty()) {
    free_indices_.push_back(threads_.size());
    threads_.push_back(nullptr);
    if (threads_.size() <= supervisor::ControlBlock::max_threads) ++control_block_.running_tasks_used;
  }
  const std::size_t index = free_indices_.back();
  thread->executor = this;
  thread->core.index = index;
  if (index < supervisor::ControlBlock::max_threads) thread->entry = &control_block_.running_tasks[index];

  const auto run = [](void* argument) -> void* {
    auto* started = static_cast<ExecutorThread*>(argument);
    // As the thread's first thread_local object, it is destroyed after those of the tasks.
    thread_local const ExitNotice notice{&started->executor->live_threads_};
    if (started->executor->run_thread(*started)) delete started;
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  pthread_attr_setguardsize(&attributes, std::size_t{1} << 20);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t handle{};
  const int error = pthread_create(&handle, &attributes, run, thread.get());
  pthread_attr_destroy(&attributes);
  if (error != 0) return nullptr;
  ++live_threads_;
  free_indices_.pop_back();
  threads_[index] = thread.release();
  return &threads_[index]->core;
}

// An index that has an entry in the control block is reused before one that has none.
void TaskExecutor::free_index(std::size_t index) {
  threads_[index] = nullptr;
  if (index < supervisor::ControlBlock::max_threads)
    free_indices_.push_back(index);
  else
    free_indices_.push_front(index);
}

void TaskExecutor::wake(const TaskThread& thread) {
  const ExecutorThread* sleeper = threads_[thread.index];
  if (sleeper != own_thread) session_.unpark_after_unlock(sleeper->parker);
}

void TaskExecutor::close() {
  closed_ = true;
  for (const ExecutorThread* thread : threads_) {
    if (thread != nullptr) session_.unpark_after_unlock(thread->parker);
  }
}

std::size_t TaskExecutor::live_threads() const {
  const std::size_t count = live_threads_;
  tsan::acquire(&live_threads_);
  return count;
}

// Returns whether the core has forgotten the thread. That of a closed worker keeps its records.
bool TaskExecutor::run_thread(ExecutorThread& thread) {
  own_thread = &thread;
  pthread_setname_np(pthread_self(), thread_name("weft-task", process_.thread_group()).c_str());
  restore_signal_mask();
  const supervisor::CrashScope crash_scope{*thread.entry};
  profiler::RegisteredThread registration{&session_, thread.entry->path};
  thread.registration = &registration;

  Lock lock{session_};
  while (true) {
    if (thread.core.state == State::running) {
      run_top_task(lock, thread);
      pushes_.read_rings();
      continue;
    }
    if (closed_) {
      own_thread = nullptr;
      return false;
    }
    pushes_.poll(lock, thread.core, *thread.parker);
    if (thread.core.state == State::running) continue;
    // A timed wait costs a kernel timer, so only a thread that might be retired has a deadline.
    const Time deadline = core_.has_surplus_threads() ? Clock::now() + idle_thread_timeout : never;
    lock.unlock();
    const bool woken = thread.parker->park(deadline);
    lock.lock();
    if (!woken && core_.retire(thread.core)) break;
  }
  free_index(thread.core.index);
  own_thread = nullptr;
  return true;
}

[[gnu::always_inline]] inline Outcome TaskExecutor::invoke_unlocked(Lock& lock, ExecutorThread& thread) {
  LocalTask& task = *thread.core.top;
  publish_task(thread, &task);
  lock.unlock();
  Outcome outcome = [&] {
    const profiler::RegisteredThread::TaskScope scope{*thread.registration, task.stats->function};
    return task.policy ? invoke_with_policy(task) : invoke(task);
  }();
  publish_task(thread, nullptr);
  lock.lock();
  if (!session_.held_locks().empty()) release_holds(task, outcome.failure != nullptr);
  return outcome;
}

// Ends the holds of locks and semaphores that a task still has when its code returns.
void TaskExecutor::release_holds(const LocalTask& task, bool has_failed) {
  if (!task.future->has_id()) return;
  for (const auto& [key, hold] : session_.held_locks().take_all(task.future->id)) {
    client::undo_request(session_.futures(), *hold);
    session_.outbox().flush();
    if (task.actor != nullptr) session_.held_locks().expect_late_unlock(key);
    if (has_failed || task.stopped() || !warned_of_holds_.insert(task.stats->function).second) continue;
    session_.loop().post([text = fmt::format("{} has returned without unlocking {}, which is now released.",
                                             task.description(), describe_primitive(key.kind, key.name))] {
      log::warning("{} A hold ends with the task or call that took it.", text);
    });
  }
}

void TaskExecutor::run_top_task(Lock& lock, ExecutorThread& thread) {
  if (tracer_.is_on()) return run_traced_task(lock, thread);
  core_.finish(thread.core, invoke_unlocked(lock, thread));
}

[[gnu::noinline]] void TaskExecutor::run_traced_task(Lock& lock, ExecutorThread& thread) {
  tracer_.begin_task(thread.core);
  Outcome outcome = invoke_unlocked(lock, thread);
  tracer_.end_task(thread.core, outcome);
  core_.finish(thread.core, std::move(outcome));
}

Outcome TaskExecutor::invoke_with_policy(LocalTask& task) {
  if (task.is_setup()) return process_.run_setup([&] { return invoke(task); });
  return task.in_gang() ? invoke_in_gang(task) : invoke(task);
}

// Runs the task's function, without the lock.
Outcome TaskExecutor::invoke(LocalTask& task) {
  try {
    if (task.arguments_spillable && is_spilled(task.arguments)) {
      std::optional<Value> arguments = spill_io_.read(task.arguments);
      if (!arguments) return {.input_lost = true};
      const Lock lock{session_};
      task.arguments = std::move(*arguments);
    }
    const Function& function = *task.stats->function;
    std::unique_ptr<const Value> joined;
    if (task.policy && !task.policy->shared_parts.empty())
      joined = std::make_unique<const Value>(whole_arguments(task));
    Reader in{joined ? *joined : task.arguments, task.futures, task.inputs};
    Writer out;
    out.is_result = true;
    bool forwards = false;
    const auto call = [&] {
      const TaskOutputScope output{task};
      const OpenMpScope openmp{task.actor != nullptr ? task.actor->cpus : task.cpus, task.is_setup()};
      try {
        forwards = function.invoke(function.target, in, out);
      } catch (...) {
        if (!session_.in_own_process())
          exit_forked_child(failure_of_current_exception("a forked child of " + task.name()));
        throw;
      }
      if (!session_.in_own_process()) exit_forked_child(nullptr);
    };
    const auto on_drained = [&] {
      const Lock lock{session_};
      core_.on_gpu_drained(task);
    };
    if (gpu_ != nullptr)
      gpu_->run({function.target, task.needs_gpu(), task.shares_gpu(),
                 task.borrows_gpu ? std::function<void()>{on_drained} : nullptr},
                std::ref(call));
    else
      call();
    return {.value = out.finish(), .futures = session_.take_references(out.futures), .forwards = forwards};
  } catch (const InputLost&) {
    return {.input_lost = true};
  } catch (...) {
    return {.failure = failure_of_current_exception(
                fmt::format("{} on worker {}", task.description(Decoding::allowed), worker_name_))};
  }
}

Value TaskExecutor::whole_arguments(const LocalTask& task) {
  const SharedParts& places = task.policy->shared_parts;
  std::vector<Bytes> parts;
  for (FutureState* input : std::span{task.inputs}.last(places.size())) {
    const Value part = session_.input(*input).value;
    Reader::expect(part.blocks.size() == 1);
    parts.push_back(part.blocks.front());
  }
  return client::join_shared_parts(task.arguments, places, parts);
}

// The members of a gang wait for each other before they start, and again before any of them has a result.
Outcome TaskExecutor::invoke_in_gang(LocalTask& task) {
  if (!await_collective(Collective::Kind::start)) return {};  // The core replaces a stopped task's outcome.
  Outcome outcome = invoke(task);
  if (outcome.failure || outcome.input_lost) return outcome;
  Lock lock{session_};
  core_.end_gang(own_thread->core, outcome);
  await_running(lock, *own_thread);
  return outcome;
}

// Returns false if the calling task has been stopped.
bool TaskExecutor::await_collective(Collective::Kind kind, Value value) {
  ExecutorThread& thread = *own_thread;
  Lock lock{session_};
  core_.enter_collective(thread.core, kind, std::move(value));
  await_running(lock, thread);
  return !thread.core.top->stopped();
}

std::vector<Value> TaskExecutor::run_collective(Collective::Kind kind, Value value) {
  TaskThread& thread = own_thread->core;
  if (await_collective(kind, std::move(value))) return std::exchange(thread.gathered, {});
  const Lock lock{session_};
  raise(*thread.top->stop_reason);
}

// Sleeps until the core lets the thread's task continue.
void TaskExecutor::await_running(Lock& lock, ExecutorThread& thread, Time deadline) {
  if (thread.core.state != State::running) sleep_until_running(lock, thread, deadline);
  publish_task(thread, thread.core.top);
}

void TaskExecutor::sleep_until_running(Lock& lock, ExecutorThread& thread, Time deadline) {
  if (tracer_.is_on()) tracer_.begin_wait(thread.core);
  while (thread.core.state != State::running) {
    publish_task(thread, nullptr);
    lock.unlock();
    const bool woken = thread.parker->park(deadline);
    lock.lock();
    if (woken) continue;
    core_.on_wait_timeout(thread.core);
    deadline = never;
  }
  if (tracer_.is_on()) tracer_.end_wait(thread.core);
}

FutureState* TaskExecutor::submit_child(const Function* function, Writer& arguments,
                                        const SubmitOptions* submit_options) {
  if (calling_thread() == nullptr) return nullptr;

  LocalTask& parent = *own_thread->core.top;
  if (parent.is_setup()) throw Error{"a setup cannot submit tasks. Compute what it needs first, and pass that to it."};
  client::Call call =
      session_.make_call(function, arguments, policy_for_child(parent, function, submit_options), submit_options, true);
  Lock lock{session_};
  if (call.arguments.size() > client::tiny_value_limit) spill_io_.await_room(lock, &parent);
  // A plain durable child comes back to this worker, so while all slots are busy its lookup can wait for a batch.
  const bool is_batched = call.policy && call.policy->durable && call.policy->needs.plain() && !core_.has_free_slots();
  FutureState& future = core_.submit_child(parent, std::move(call));
  if (future.producer == nullptr && !is_batched) session_.pace_submits();
  return &future;
}

FutureState* TaskExecutor::share_part(const Bytes& part, std::uint64_t hash) {
  if (calling_thread() == nullptr) return nullptr;
  const Lock lock{session_};
  return &core_.share_part(client::shared_part_call(part, hash));
}

TaskId TaskExecutor::calling_task_id() {
  const LocalTask* task = calling_task();
  return task != nullptr ? session_.futures().ensure_id(*task->future) : TaskId::none;
}

void TaskExecutor::throw_if_stopped() {
  if (const LocalTask* task = calling_task(); task != nullptr && task->stopped()) raise(*task->stop_reason);
}

void TaskExecutor::set_timeout_paused(bool paused) {
  if (calling_thread() != nullptr) core_.set_timeout_paused(*own_thread->core.top, paused);
}

void TaskExecutor::publish_gpu_suspects() {
  std::vector<const LocalTask*> suspects = core_.gpu_suspects();
  if (suspects.empty()) suspects = {current_task()};
  for (ExecutorThread* thread : threads_) {
    if (thread == nullptr) continue;
    const LocalTask* bottom = thread->core.bottom;
    publish_task(*thread, std::ranges::count(suspects, bottom) != 0 ? bottom : nullptr);
  }
}

void TaskExecutor::run_inline(Lock& lock, FutureState& future) {
  ExecutorThread* thread = calling_thread();
  if (thread != nullptr && stack_left() >= min_task_stack && core_.start_inline(thread->core, future))
    run_child(lock, *thread);
}

// Runs the child that the core has put on top of the calling task, and returns once that task may continue.
void TaskExecutor::run_child(Lock& lock, ExecutorThread& thread) {
  run_top_task(lock, thread);
  await_running(lock, thread);
}

bool TaskExecutor::park(Lock& lock, client::Wait& wait, Time deadline) {
  if (own_thread == nullptr) return false;
  if (own_thread->executor != this) {
    // The task's own worker cannot see this wait, so the task must not keep its slots there.
    lock.unlock();
    own_thread->executor->secede();
    lock.lock();
    return wait.satisfied();
  }
  const LocalTask& task = *own_thread->core.top;
  if (!task.stopped()) {
    ExecutorThread& thread = *own_thread;
    const bool may_run_child = deadline == never && stack_left() >= min_task_stack;
    core_.park(thread.core, wait, deadline != never, may_run_child ? wait.sole_future() : nullptr);
    await_running(lock, thread, deadline);
    if (thread.core.top != &task) run_child(lock, thread);
  }
  if (task.stopped() && !wait.satisfied()) raise(*task.stop_reason);
  return true;
}

std::optional<Value> TaskExecutor::load_value(Lock& lock, FutureState& future) {
  return spill_io_.load_value(lock, future, calling_task());
}

bool TaskExecutor::has_polled_for_long(const LocalTask& task) {
  const Time now = Clock::now();
  if (std::exchange(own_thread->polling_task, task.path) != task.path) own_thread->polling_since = now;
  return now - own_thread->polling_since >= max_polling_time;
}

// A holder of a lock yields only if it has nothing else to do, since others wait for as long as it lacks a slot.
void TaskExecutor::yield_if_polling(Lock& lock) {
  const LocalTask* task = calling_task();
  if (task == nullptr || !has_polled_for_long(*task)) return;
  const bool only_polls = client::PollingMeter::of_this_thread().only_polls();
  if (!only_polls && session_.held_locks().has_any(task->future->id)) return;
  core_.yield(own_thread->core, only_polls);
  await_running(lock, *own_thread);
}

// A task that polls in a loop may hold the very slot that the polled task needs, so after a while each poll becomes a
// brief wait.
void TaskExecutor::on_poll(FutureState& future) {
  const LocalTask* task = calling_task();
  if (task == nullptr || task->seceded || !has_polled_for_long(*task)) return;
  try {
    session_.wait(future, Clock::now());
  } catch (const Error&) {
    return;  // The polling task has been stopped, for which `done` does not throw.
  }
}

bool TaskExecutor::secede() {
  if (calling_thread() == nullptr) return false;
  const Lock lock{session_};
  if (tracer_.is_on()) tracer_.secede(own_thread->core);
  return core_.secede(own_thread->core);
}

void TaskExecutor::rejoin() {
  if (calling_thread() == nullptr) return;
  Lock lock{session_};
  if (tracer_.is_on()) tracer_.rejoin(own_thread->core);
  core_.rejoin(own_thread->core);
  await_running(lock, *own_thread);
}

bool TaskExecutor::is_waiting(const LocalTask& task) {
  const Lock lock{session_};
  return task.thread->state != State::running;
}

}  // namespace weft::detail::worker
