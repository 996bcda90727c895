#include "tests/sim/worker.hpp"

#include <algorithm>
#include <cstring>

#include <weft/error.hpp>

#include "common/base/hash.hpp"
#include "worker/core/spilled.hpp"

namespace sim {

using namespace std::chrono_literals;
using Kind = Arguments::Kind;

namespace {

struct Written final : OnDisk {
  Written(const Bytes& part, bool is_damaged) : bytes{part.view()}, damaged{is_damaged} {}
  [[nodiscard]] Bytes copy_to_host() const override { return damaged ? throw weft::Error{"damaged"} : bytes; }

  Bytes bytes;
  bool damaged;
};

// Half of the workers have room for at most a few large values.
WorkerCore::Settings with_memory_limit(WorkerCore::Settings settings, Random& random) {
  if (random.one_in(2)) settings.memory_limit = (2 + random.below(12)) * small_value_limit;
  return settings;
}

}  // namespace

Worker::Worker(Cluster& cluster, PeerId peer, std::size_t seat_number, WorkerCore::Settings settings)
    : Process{cluster, peer}, seat{seat_number}, core_{*this, with_memory_limit(std::move(settings), cluster.random)} {
  core_.join(peer);
}

Worker::~Worker() = default;

std::vector<WorkerExit::Suspect> Worker::suspects() const {
  std::vector<WorkerExit::Suspect> running;
  for (const Thread& thread : threads_) {
    if (thread.state == Strand::State::running) running.push_back({thread.top->path, thread.top->position});
  }
  return running;
}

Worker::Spills& Worker::spills() {
  static Spills totals;
  return totals;
}

Duration Worker::disk_time() { return cluster_.random.up_to(cluster_.random.one_in(20) ? 50ms : 300us); }

// A file is damaged only once a worker has died, since that is when the client excuses lost data.
void Worker::write_out(std::vector<Spill> batch) {
  after(disk_time(), [this, batch = std::move(batch)]() mutable {
    last_write_failed_ = !last_write_failed_ && cluster_.random.one_in(30);
    const std::size_t count = last_write_failed_ ? cluster_.random.below(batch.size()) : batch.size();
    for (Spill& spill : std::span{batch}.first(count)) {
      Bytes& head = spill.value.head;
      const bool damaged = cluster_.deaths() > 0 && cluster_.random.one_in(6);
      head = placeholder_for(std::make_unique<Written>(head, damaged), head.size());
    }
    spills().written += count;
    spills().refused += last_write_failed_;
    core_.written(std::move(batch), last_write_failed_ ? "cannot write." : "");
  });
}

std::optional<Value> Worker::read(const Value& spilled) {
  try {
    ++spills().read;
    return read_back(spilled);
  } catch (const weft::Error&) {
    ++spills().damaged;
    return std::nullopt;
  }
}

Result Worker::supply(TaskId task) {
  Result result = core_.serve(task);
  if (!is_spilled(result.value)) return result;
  if (std::optional<Value> value = read(result.value)) {
    result.value = std::move(*value);
    return result;
  }
  after({}, [this, task, spilled = result.value] { core_.lose(task, spilled); });
  return {.id = task, .kind = Result::Kind::absent};
}

void Worker::prepare_upload(Upload order) {
  after(disk_time(), [this, order] {
    Result result = core_.serve(order.id);
    if (is_spilled(result.value)) {
      const std::optional<Value> value = read(result.value);
      if (!value) core_.lose(order.id, result.value);
      result = core_.serve(order.id);
      if (value) result.value = *value;
    }
    core_.upload(std::move(result), order.to);
  });
}

// Tasks take memory of their own, at random.
void Worker::measure() {
  measuring_ = false;
  const auto computing = static_cast<std::size_t>(
      std::ranges::count(threads_, Strand::State::running, [](const Thread& thread) { return thread.state; }));
  core_.measured(core_.memory_use().values + cluster_.random.below(1 + computing * 3 * small_value_limit));
}

void Worker::after_event() {
  core_.check_invariants();
  if (const MemoryUse use = core_.memory_use(); use.changing && !std::exchange(measuring_, true))
    after(cluster_.random.up_to(cluster_.random.one_in(4) ? 100ms : 5ms), [this] { measure(); });
  if (!core_.reason_to_end().empty()) cluster_.kill(*this, {});
}

void Worker::go_on(Thread& thread, Duration delay) {
  after(delay + cluster_.random.up_to(20us), [this, &thread, turn = ++thread.turn] {
    if (turn == thread.turn && thread.state == Strand::State::running) step(thread);
  });
}

Worker::Frame& Worker::enter(Thread& thread) {
  Job& job = *thread.top;
  Arguments arguments;
  std::memcpy(static_cast<void*>(&arguments), job.arguments.head.data(), sizeof arguments);
  if (arguments.setup != 0 && !setups_done_.contains(arguments.setup))
    throw std::runtime_error{"a task has started before its setup"};
  Frame& frame =
      thread.frames.emplace_back(Frame{&job, arguments, Script{arguments, cluster_.features}, arguments.seed});
  frame.to_absorb.assign(job.futures.rbegin(), job.futures.rend());
  frame.to_absorb.insert(frame.to_absorb.end(), job.inputs.rbegin() + arguments.joins, job.inputs.rend());
  for (Cell* cell : frame.to_absorb) Ledger::retain(*cell);
  return frame;
}

void Worker::step(Thread& thread) {
  Frame& frame = thread.frames.empty() || thread.frames.back().job != thread.top ? enter(thread) : thread.frames.back();
  frame.wait.reset();
  go_on(thread, {});  // Unless the step says otherwise.
  if (frame.being_read) return absorb_next(thread, frame);
  if (frame.outcome) return leave(thread, *std::exchange(frame.outcome, std::nullopt));
  const bool begun = !frame.job->in_gang() || frame.job->roll_call;
  if (frame.job->stopped() && (frame.arguments.kind != Kind::spins_deaf || !begun))
    return leave(thread, {.failure = frame.job->stop_reason});
  if (!begun) return core_.meet(thread, Collective::Kind::start, {});
  if (Cell* cell = std::exchange(frame.to_cancel, nullptr)) {
    core_.cancel(*cell);
    return core_.release(*cell);
  }
  if (frame.arguments.kind == Kind::spins || frame.arguments.kind == Kind::spins_deaf)
    return go_on(thread, frame.job->stopped() ? 2s : 1ms);
  if (!frame.to_absorb.empty()) return absorb_next(thread, frame);
  if (frame.job->in_gang() && !std::exchange(frame.has_met, true))
    return core_.meet(thread, Collective::Kind::barrier, {});
  if (frame.next_step == frame.script.steps.size()) return end_script(thread, frame);
  take(thread, frame, frame.script.steps[frame.next_step++]);
}

// Nothing if it takes another step.
std::optional<Value> Worker::take_value(Thread& thread, Frame& frame, Cell& cell) {
  if (const std::optional<Value> spilled = std::exchange(frame.being_read, std::nullopt)) {
    std::optional<Value> value = read(*spilled);
    core_.end_reading(cell, *spilled, value);
    if (!value) core_.lose(cell.id, *spilled);
    return value;
  }
  if (std::optional<Value> value = core_.use(cell)) return value;
  frame.being_read = core_.begin_reading(cell, frame.job);
  go_on(thread, disk_time());
  return std::nullopt;
}

// As Future::get does. Failures that the serial run has too are caught, and others end the task.
void Worker::absorb_next(Thread& thread, Frame& frame) {
  Cell& cell = *frame.to_absorb.back();
  std::optional<Value> value;
  if (frame.being_read || cell.has_value()) {
    value = take_value(thread, frame, cell);
    if (!value) return;
  } else if (frame.next_step == 0 && std::ranges::count(frame.job->inputs, &cell) != 0) {
    return leave(thread, {.input_lost = true});
  } else if (!cell.settled(true)) {
    if (core_.start_child_here(thread, cell)) return;
    core_.demand(cell);
    frame.wait = std::make_unique<Wait>(cell, true);
    return core_.park(thread, *frame.wait, false);
  }
  if (!value) {
    const Failure::Kind kind = cell.extra->failure->kind;
    if (kind != Failure::Kind::threw && kind != Failure::Kind::crashed && kind != Failure::Kind::timed_out) {
      return leave(thread, {.failure = cell.extra->failure});
    }
  }
  frame.number = hash_pair(frame.number, value ? number_in(*value) : caught);
  frame.to_absorb.pop_back();
  for (Cell* inside : cell.futures()) Ledger::retain(*frame.to_absorb.emplace_back(inside));
  core_.release(cell);
}

void Worker::take(Thread& thread, Frame& frame, const Step& step) {
  const auto as_child = [&](Call&& call) -> Cell& { return core_.submit_child(*frame.job, std::move(call)); };
  switch (step.kind) {
    case Step::Kind::submit:
      return frame.children.push_back(&submit(step.submission, frame.children, frame.arguments.setup, as_child));
    case Step::Kind::submit_and_cancel:
      frame.to_cancel = &submit(step.submission, frame.children, frame.arguments.setup, as_child);
      return go_on(thread, step.time);
    case Step::Kind::compute:
      return go_on(thread, step.time);
    case Step::Kind::secede:
      return static_cast<void>(core_.secede(thread));
    case Step::Kind::rejoin:
      return core_.rejoin(thread);
    case Step::Kind::get:
      return Ledger::retain(*frame.to_absorb.emplace_back(frame.children[step.child]));
    case Step::Kind::wait_briefly:
      if (frame.children[step.child]->settled(false)) return;
      frame.wait = std::make_unique<Wait>(*frame.children[step.child], false);
      core_.park(thread, *frame.wait, true);
      return after(step.time, [this, &thread, turn = thread.turn] {
        if (turn == thread.turn) core_.give_up_waiting(thread);
      });
  }
}

void Worker::end_script(Thread& thread, Frame& frame) {
  const Kind kind = frame.arguments.kind;
  if (kind == Kind::crashes) {
    // A crash on another thread of the task, or a kill for memory, does not say whose it is.
    const bool anonymous = frame.arguments.seed % 3 == 0;
    return cluster_.kill(
        *this, {WorkerExit::Cause::crashed, "crashed", "",
                anonymous ? suspects() : std::vector<WorkerExit::Suspect>{{frame.job->path, frame.job->position}}});
  }
  if (kind == Kind::throws || (kind == Kind::throws_once && frame.job->attempt == 0)) {
    return leave(thread, {.failure = make_failure(Failure::Kind::threw, "as planned")});
  }
  if (frame.job->is_setup() && !setups_done_.insert(static_cast<std::uint32_t>(frame.arguments.seed)).second)
    throw std::runtime_error{"a setup has run twice on one worker"};
  Outcome outcome{.value = encode(frame.number, frame.script.large),
                  .forwards = frame.script.ending == Script::Ending::forward};
  if (frame.script.ending != Script::Ending::value)
    Ledger::retain(*outcome.futures.emplace_back(frame.children[frame.script.ending_child]));
  if (!frame.job->in_gang()) return leave(thread, std::move(outcome));
  frame.outcome = std::move(outcome);
  core_.meet(thread, Collective::Kind::end, {});
}

void Worker::leave(Thread& thread, Outcome outcome) {
  const Frame frame = std::move(thread.frames.back());
  thread.frames.pop_back();
  for (Cell* cell : frame.children) core_.release(*cell);
  for (Cell* cell : frame.to_absorb) core_.release(*cell);
  if (frame.to_cancel != nullptr) core_.release(*frame.to_cancel);
  core_.finish(thread, std::move(outcome));
}

}  // namespace sim
