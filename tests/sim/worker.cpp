#include "tests/sim/worker.hpp"

#include <algorithm>
#include <cstring>

#include <weft/error.hpp>

#include "common/base/hash.hpp"
#include "common/memory/spilled_value.hpp"
#include "tests/support/fake_spill.hpp"

namespace sim {

using namespace std::chrono_literals;
using Kind = Arguments::Kind;

namespace {

// Half of the workers have room for at most a few large values.
CoreSettings with_memory_limit(CoreSettings settings, Random& random) {
  if (random.one_in(2)) settings.memory_limit = (2 + random.below(12)) * small_value_limit;
  return settings;
}

}  // namespace

Worker::Worker(Cluster& cluster, PeerId peer, std::size_t spec_index, CoreSettings settings)
    : Process{cluster, peer},
      index{spec_index},
      core_{*this, futures_, outbox_, with_memory_limit(std::move(settings), cluster.random)} {}

Worker::~Worker() { alive = false; }

std::vector<WorkerExit::Suspect> Worker::suspects() const {
  std::vector<WorkerExit::Suspect> running;
  for (const Thread& thread : threads_) {
    if (thread.state == TaskThread::State::running) running.push_back({thread.top->path, thread.top->position});
  }
  return running;
}

Worker::SpillTotals& Worker::spill_totals() {
  static SpillTotals totals;
  return totals;
}

Duration Worker::disk_time() { return cluster_.random.up_to(cluster_.random.one_in(20) ? 50ms : 300us); }

// A file is damaged only once a worker has died.
void Worker::write_to_disk(std::vector<SpillItem> batch) {
  after(disk_time(), [this, batch = std::move(batch)]() mutable {
    last_write_failed_ = !last_write_failed_ && cluster_.random.one_in(30);
    const std::size_t count = last_write_failed_ ? cluster_.random.below(batch.size()) : batch.size();
    for (SpillItem& spill : std::span{batch}.first(count)) {
      const bool damaged = cluster_.deaths() > 0 && cluster_.random.one_in(6);
      for_each_part(spill.value, [&](Bytes& part) {
        if (is_spillable(part)) part = spilled_form(part, damaged);
      });
    }
    spill_totals().written += count;
    spill_totals().refused += last_write_failed_;
    core_.on_written(std::move(batch), last_write_failed_ ? "cannot write." : "");
  });
}

std::optional<Value> Worker::read(const Value& spilled) {
  try {
    ++spill_totals().read;
    return read_back(spilled);
  } catch (const weft::Error&) {
    ++spill_totals().damaged;
    return std::nullopt;
  }
}

Result Worker::supply(TaskId task_id) {
  Result result = core_.serve(task_id);
  if (!is_spilled(result.value)) return result;
  if (std::optional<Value> value = read(result.value)) {
    result.value = std::move(*value);
    return result;
  }
  after({}, [this, task_id, spilled = result.value] { core_.on_unreadable(task_id, spilled); });
  return {.id = task_id, .kind = Result::Kind::absent};
}

void Worker::prepare_upload(Upload order) {
  after(disk_time(), [this, order] {
    Result result = core_.serve(order.id, WorkerCore::Route::through_scheduler);
    if (is_spilled(result.value)) {
      const std::optional<Value> value = read(result.value);
      if (!value) core_.on_unreadable(order.id, result.value);
      result = core_.serve(order.id, WorkerCore::Route::through_scheduler);
      if (value) result.value = *value;
    }
    core_.upload(std::move(result), order.to);
  });
}

// A push may be lost, and overtakes or falls behind any other message, even the sender's death.
void Worker::push(const std::string& address, TaskId task_id, const Bytes& value) {
  Worker* receiver = cluster_.worker_at(address);
  if (receiver == nullptr || cluster_.random.one_in(10)) return;
  receiver->after(cluster_.random.one_in(2) ? 1us : cluster_.latency(), [receiver, task_id, value] {
    const FutureState* future = receiver->futures_.find(task_id);
    Cluster::plan_totals().pushes_used += future != nullptr && !future->settled(false);
    receiver->core_.on_pushed(task_id, value);
  });
}

// The measurement adds a random amount for each running task.
void Worker::measure() {
  measuring_ = false;
  const auto computing = static_cast<std::size_t>(
      std::ranges::count(threads_, TaskThread::State::running, [](const Thread& thread) { return thread.state; }));
  core_.on_measured(core_.memory_use().values + cluster_.random.below(1 + computing * 3 * small_value_limit));
}

void Worker::after_event() {
  core_.check_invariants();
  if (const worker::MemoryUse use = core_.memory_use(); use.changing && !std::exchange(measuring_, true))
    after(cluster_.random.up_to(cluster_.random.one_in(4) ? 100ms : 5ms), [this] { measure(); });
  if (!core_.exit_reason().empty()) cluster_.dismiss(*this);
}

void Worker::warn(std::string text) {
  note("a task ignores its stop flag beside an actor", text.find("has ignored its stop flag") != std::string::npos);
}

void Worker::wake(TaskThread& woken) {
  Thread& thread = threads_[woken.index];
  children_on_parked_threads += !thread.frames.empty() && thread.frames.back().task != thread.top;
  schedule_step(thread, {});
}

void Worker::schedule_step(Thread& thread, Duration delay) {
  after(delay + cluster_.random.up_to(20us), [this, &thread, generation = ++thread.generation] {
    if (generation == thread.generation && thread.state == TaskThread::State::running) step(thread);
  });
}

void Worker::time_out_after(Thread& thread, Duration delay) {
  after(delay, [this, &thread, generation = thread.generation] {
    if (generation == thread.generation) core_.on_wait_timeout(thread);
  });
}

Worker::Frame& Worker::push_frame(Thread& thread) {
  LocalTask& task = *thread.top;
  Arguments arguments;
  if (task.stats->function == &Job::function()) {
    Frame& frame = thread.frames.emplace_back(Frame{&task, arguments, Script{arguments, cluster_.features}, 0});
    frame.caller = std::make_unique<TaskCaller>(*this, thread);
    return frame;
  }
  std::memcpy(static_cast<void*>(&arguments), task.arguments.head.data(), sizeof arguments);
  if (arguments.setup != 0 && !setups_done_.contains(arguments.setup))
    throw std::runtime_error{"a task has started before its setup"};
  Frame& frame =
      thread.frames.emplace_back(Frame{&task, arguments, Script{arguments, cluster_.features}, arguments.seed});
  frame.to_absorb.assign(task.futures.rbegin(), task.futures.rend());
  frame.to_absorb.insert(frame.to_absorb.end(), task.inputs.rbegin() + arguments.joins, task.inputs.rend());
  for (FutureState* future : frame.to_absorb) FutureTable::retain(*future);
  return frame;
}

void Worker::step(Thread& thread) {
  Frame& frame =
      thread.frames.empty() || thread.frames.back().task != thread.top ? push_frame(thread) : thread.frames.back();
  frame.wait.reset();
  schedule_step(thread, {});  // The step may replace this with a later one.
  if (frame.caller) {
    if (std::optional<Outcome> outcome = frame.caller->step()) finish_task(thread, std::move(*outcome));
    return;
  }
  if (frame.being_read) return absorb_next(thread, frame);
  if (frame.outcome) return finish_task(thread, *std::exchange(frame.outcome, std::nullopt));
  const bool begun = !frame.task->in_gang() || frame.task->gang_start;
  if (frame.task->stopped() && (frame.arguments.kind != Kind::spins_unresponsive || !begun))
    return finish_task(thread, {.failure = frame.task->stop_reason});
  if (!begun) return core_.enter_collective(thread, Collective::Kind::start, {});
  if (FutureState* future = std::exchange(frame.to_cancel, nullptr)) {
    core_.cancel(*future);
    return futures_.release(*future);
  }
  if (frame.arguments.kind == Kind::spins || frame.arguments.kind == Kind::spins_unresponsive)
    return schedule_step(thread, frame.task->stopped() ? 2s : 1ms);
  if (!frame.to_absorb.empty()) return absorb_next(thread, frame);
  if (frame.task->in_gang() && !std::exchange(frame.passed_barrier, true))
    return core_.enter_collective(thread, Collective::Kind::barrier, {});
  if (frame.next_step == frame.script.steps.size()) return end_script(thread, frame);
  if (has_backpressure_ && frame.script.steps[frame.next_step].kind == Step::Kind::submit)
    return schedule_step(thread, 1ms);
  run_step(thread, frame, frame.script.steps[frame.next_step++]);
}

// Returns nothing if getting the value takes another step.
std::optional<Value> Worker::take_value(Thread& thread, Frame& frame, FutureState& future) {
  if (const std::optional<Value> spilled = std::exchange(frame.being_read, std::nullopt)) {
    std::optional<Value> value = read(*spilled);
    core_.end_read(future, *spilled, value);
    if (!value) core_.on_unreadable(future.id, *spilled);
    return value;
  }
  if (std::optional<Value> value = core_.use(future)) return value;
  frame.being_read = core_.begin_read(future, frame.task);
  schedule_step(thread, disk_time());
  return std::nullopt;
}

// Reads a future as Future::get does. The task catches the kinds of failure that the serial run has too, and any other
// kind ends the task.
void Worker::absorb_next(Thread& thread, Frame& frame) {
  FutureState& future = *frame.to_absorb.back();
  std::optional<Value> value;
  if (frame.being_read || future.has_value()) {
    value = take_value(thread, frame, future);
    if (!value) return;
  } else if (frame.next_step == 0 && std::ranges::count(frame.task->inputs, &future) != 0) {
    return finish_task(thread, {.input_lost = true});
  } else if (!future.settled(true)) {
    if (core_.start_inline(thread, future)) return;
    futures_.demand(future);
    frame.wait = std::make_unique<client::Wait>(future, true);
    return core_.park(thread, *frame.wait, false, cluster_.random.one_in(8) ? nullptr : &future);
  }
  if (!value) {
    const Failure::Kind kind = future.extra->failure->kind;
    if (kind != Failure::Kind::threw && kind != Failure::Kind::crashed && kind != Failure::Kind::timed_out) {
      return finish_task(thread, {.failure = future.extra->failure});
    }
  }
  frame.number = hash_pair(frame.number, value ? number_in(*value) : caught);
  frame.to_absorb.pop_back();
  for (FutureState* inside : future.futures()) FutureTable::retain(*frame.to_absorb.emplace_back(inside));
  futures_.release(future);
}

void Worker::run_step(Thread& thread, Frame& frame, const Step& step) {
  const auto as_child = [&](Call&& call) -> FutureState& { return core_.submit_child(*frame.task, std::move(call)); };
  switch (step.kind) {
    case Step::Kind::submit:
      return frame.children.push_back(&submit(step.submission, frame.children, frame.arguments.setup, as_child));
    case Step::Kind::submit_and_cancel:
      frame.to_cancel = &submit(step.submission, frame.children, frame.arguments.setup, as_child);
      return schedule_step(thread, step.time);
    case Step::Kind::compute:
      return schedule_step(thread, step.time);
    case Step::Kind::secede:
      return static_cast<void>(core_.secede(thread));
    case Step::Kind::rejoin:
      return core_.rejoin(thread);
    case Step::Kind::get:
      return FutureTable::retain(*frame.to_absorb.emplace_back(frame.children[step.child]));
    case Step::Kind::wait_briefly:
      if (frame.children[step.child]->settled(false)) return;
      frame.wait = std::make_unique<client::Wait>(*frame.children[step.child], false);
      core_.park(thread, *frame.wait, true);
      return time_out_after(thread, step.time);
  }
}

void Worker::end_script(Thread& thread, Frame& frame) {
  const Kind kind = frame.arguments.kind;
  if (kind == Kind::crashes) {
    // A crash on another thread of the task, or a kill for memory, does not show which task caused it.
    const bool anonymous = frame.arguments.seed % 3 == 0;
    return cluster_.kill(
        *this, {WorkerExit::Cause::crashed, "crashed", "",
                anonymous ? suspects() : std::vector<WorkerExit::Suspect>{{frame.task->path, frame.task->position}}});
  }
  if (kind == Kind::throws || (kind == Kind::throws_once && frame.task->attempt == 0)) {
    return finish_task(thread, {.failure = make_failure(Failure::Kind::threw, "as planned")});
  }
  if (frame.task->is_setup() && !setups_done_.insert(static_cast<std::uint32_t>(frame.arguments.seed)).second)
    throw std::runtime_error{"a setup has run twice on one worker"};
  Outcome outcome{.value = encode(frame.number, frame.script.large),
                  .forwards = frame.script.ending == Script::Ending::forward};
  if (frame.script.ending != Script::Ending::value)
    FutureTable::retain(*outcome.futures.emplace_back(frame.children[frame.script.ending_child]));
  if (!frame.task->in_gang()) return finish_task(thread, std::move(outcome));
  frame.outcome = std::move(outcome);
  core_.end_gang(thread, *frame.outcome);
}

void Worker::finish_task(Thread& thread, Outcome outcome) {
  const Frame frame = std::move(thread.frames.back());
  thread.frames.pop_back();
  for (FutureState* future : frame.children) futures_.release(*future);
  for (FutureState* future : frame.to_absorb) futures_.release(*future);
  if (frame.to_cancel != nullptr) futures_.release(*frame.to_cancel);
  core_.finish(thread, std::move(outcome));
}

}  // namespace sim
