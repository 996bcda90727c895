// The part of Worker that runs tasks on threads, as its core directs.

#include <fmt/core.h>
#include <pthread.h>

#include <unistd.h>

#include <cstdio>

#include <weft/error.hpp>

#include "common/os/process.hpp"
#include "worker/core/spilled.hpp"
#include "worker/runtime/openmp.hpp"
#include "worker/runtime/signal_defaults.hpp"
#include "worker/runtime/worker.hpp"
#include "worker/supervisor/crash_recorder.hpp"

namespace weft::detail {
namespace {

// Every task starts with at least the usual 8 MiB. The rest is for children that run on their parent's stack.
constexpr std::size_t stack_size = std::size_t{32} << 20;
constexpr std::size_t stack_for_a_task = (std::size_t{8} << 20) + (std::size_t{64} << 10);
constexpr Duration idle_thread_life = std::chrono::seconds{2};
constexpr Duration patience_with_polling = std::chrono::seconds{1};

[[gnu::tls_model("initial-exec")]] thread_local TaskThread* own_thread = nullptr;

void show(TaskThread& thread, const Job* job) {
  thread.slot->path.store(job != nullptr ? job->path : TaskPath::none, std::memory_order_relaxed);
  if (job != nullptr) thread.slot->position.store(job->position, std::memory_order_relaxed);
}

// A forked child that leaves the task's function must not go on as a second copy of the worker. It does not use the
// log, whose lock another thread may have held at the fork.
[[noreturn]] void end_forked_child(const FailurePtr& failure) {
  std::fflush(stdout);
  if (failure) (void)write_all(STDERR_FILENO, fmt::format("weft[{}]: {}\n", ::getpid(), failure->text));
  ::_exit(failure ? 1 : 0);
}

TaskPolicyPtr policy_for_child(const Job& parent, const Choices* choices) {
  const TaskPolicy* inherited = parent.policy.get();
  if (inherited == nullptr || (inherited->priority == 0 && !inherited->durable))
    return choices != nullptr ? choices->policy : nullptr;
  if (choices == nullptr && inherited->retries == 0 && inherited->timeout == Duration::zero() &&
      inherited->needs.plain())
    return parent.policy;
  TaskPolicy policy = choices != nullptr ? policy_of(choices->policy) : TaskPolicy{};
  if (choices == nullptr || !choices->options.priority) policy.priority = inherited->priority;
  if (choices == nullptr || !choices->options.durable) policy.durable = inherited->durable;
  return std::make_shared<const TaskPolicy>(std::move(policy));
}

}  // namespace

Job* Worker::current_job() { return own_thread != nullptr ? own_thread->top : nullptr; }

Strand* Worker::new_strand() {
  auto thread = std::make_unique<TaskThread>(core_);
  if (free_slots_.empty()) {
    free_slots_.push_back(board_.slots_used < Board::slot_count ? &board_.slots[board_.slots_used++]
                                                                : &thread->spare_slot);
  }
  thread->slot = free_slots_.back();
  free_slots_.pop_back();

  const auto run = [](void* argument) -> void* {
    const std::unique_ptr<TaskThread> owned{static_cast<TaskThread*>(argument)};
    instance()->run_thread(*owned);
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
  return error == 0 ? thread.release() : nullptr;
}

void Worker::wake(Strand& strand) {
  if (&strand != own_thread) ring_later(static_cast<TaskThread&>(strand).bell);
}

void Worker::run_thread(TaskThread& thread) {
  own_thread = &thread;
  pthread_setname_np(pthread_self(), "weft-task");
  restore_signal_mask();
  const CrashScope crash_scope{*thread.slot};

  Lock lock{*this};
  while (true) {
    if (thread.state == Strand::State::running) {
      run_top_job(lock, thread);
      continue;
    }
    // A timed wait costs a timer, so only a thread that may be let go takes one.
    const Time deadline = core_.has_spare_strands() ? Clock::now() + idle_thread_life : never;
    lock.unlock();
    const bool rung = thread.bell->wait(deadline);
    lock.lock();
    if (!rung && core_.dismiss(thread)) break;
  }
  if (thread.slot != &thread.spare_slot) free_slots_.push_back(thread.slot);
  own_thread = nullptr;
}

void Worker::leave_task_thread() { own_thread = nullptr; }

void Worker::run_top_job(Lock& lock, TaskThread& thread) {
  Job& job = *thread.top;
  show(thread, &job);
  lock.unlock();
  Outcome outcome = job.in_gang() ? call_in_gang(job) : call(job);
  show(thread, nullptr);
  lock.lock();
  core_.finish(thread, std::move(outcome));
}

Outcome Worker::call(Job& job) {
  try {
    if (job.arguments_shelved && is_spilled(job.arguments)) {
      std::optional<Value> arguments = read_or_warn(job.arguments);
      if (!arguments) return {.input_lost = true};
      const Lock lock{*this};
      job.arguments = std::move(*arguments);
    }
    const Function& function = *job.routine->function;
    Reader in{job.arguments, job.futures, job.inputs};
    Writer out;
    out.is_result = true;
    bool forwards = false;
    const auto invoke = [&] {
      const OpenMpScope openmp{job.cpus};
      try {
        forwards = function.invoke(function.target, in, out);
      } catch (...) {
        if (!in_own_process()) end_forked_child(failure_of_current_exception("a forked child of " + job.label()));
        throw;
      }
      if (!in_own_process()) end_forked_child(nullptr);
    };
    if (card_)
      card_->run(function.target, policy_of(job.policy).needs.gpus > 0, std::ref(invoke));
    else
      invoke();
    return {.value = out.finish(), .futures = take_own(out.futures), .forwards = forwards};
  } catch (const InputLost&) {
    return {.input_lost = true};
  } catch (...) {
    return {.failure = failure_of_current_exception(fmt::format("{} on worker {}", job.label(), name_))};
  }
}

// The supervisor checks the card, and only if that is sound blames the task.
void Worker::lose_card(const std::string& error) {
  if (const Job* job = current_job()) {
    board_.culprit.path = job->path;
    board_.culprit.position = job->position;
  }
  board_.card_error.append(error);
  end(board_.phase, {});
}

// Sleeps until the core lets this thread's task go on.
void Worker::await_turn(Lock& lock, TaskThread& thread, Time deadline) {
  while (thread.state != Strand::State::running) {
    show(thread, nullptr);
    lock.unlock();
    const bool rung = thread.bell->wait(deadline);
    lock.lock();
    if (rung) continue;
    core_.give_up_waiting(thread);
    deadline = never;
  }
  show(thread, thread.top);
}

void Worker::run_here(Lock& lock, Cell& cell) {
  TaskThread* thread = own_thread;
  if (thread == nullptr || cell.job == nullptr || stack_left() < stack_for_a_task ||
      !core_.start_child_here(*thread, cell))
    return;
  run_top_job(lock, *thread);
  await_turn(lock, *thread);
}

void Worker::sleep(Lock& lock, Wait& wait, Time deadline) {
  if (own_thread == nullptr) return Session::sleep(lock, wait, deadline);
  const Job& job = *own_thread->top;
  if (!job.stopped()) {
    core_.park(*own_thread, wait, deadline != never);
    await_turn(lock, *own_thread, deadline);
  }
  if (job.stopped() && !wait.satisfied()) raise(*job.stop_reason);
}

Cell* Worker::submit(const Function* function, Writer& arguments, const Choices* choices) {
  if (own_thread == nullptr) return Session::submit(function, arguments, choices);
  yield_to_backlog();
  Job& parent = *own_thread->top;
  if (parent.is_setup()) throw Error{"a setup cannot submit tasks. Compute what it needs first, and pass that to it."};
  Call child = make_call(function, arguments, policy_for_child(parent, choices), choices);
  Lock lock{*this};
  if (child.arguments.size() > light_value_limit) await_room(lock, 0);
  Cell& cell = core_.submit_child(parent, std::move(child));
  if (cell.job == nullptr) pace_submits();
  return &cell;
}

void Worker::add_setup(const Function&, Writer&) {
  throw Error{"Client::setup was called on a worker. Call it on the Client that weft::init returned."};
}

// A task that polls in a loop may hold the very slot that the other needs, so after a while each poll is a brief wait.
void Worker::note_poll(Cell& cell) {
  if (own_thread == nullptr || own_thread->top->seceded) return;
  const Time now = Clock::now();
  if (std::exchange(own_thread->poller, own_thread->top->path) != own_thread->top->path)
    own_thread->polling_since = now;
  if (now - own_thread->polling_since < patience_with_polling) return;
  try {
    wait(cell, now);
  } catch (const Error&) {
    return;  // It has been stopped, which `done` does not report.
  }
}

bool Worker::step_aside() {
  if (own_thread == nullptr) return false;
  const Lock lock{*this};
  return core_.secede(*own_thread);
}

void Worker::step_back() {
  if (own_thread == nullptr) return;
  Lock lock{*this};
  core_.rejoin(*own_thread);
  await_turn(lock, *own_thread);
}

}  // namespace weft::detail
