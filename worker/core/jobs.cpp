// The part of WorkerCore that takes a job from its arrival to its outcome.

#include <fmt/core.h>

#include <algorithm>

#include "common/base/check.hpp"
#include "common/base/hash.hpp"
#include "worker/core/worker_core.hpp"

namespace weft::detail {
namespace {

using Stage = Job::Stage;

constexpr std::uint32_t min_crash_tries = 3;
constexpr std::uint32_t extra_tries_by_position = 7;
// A task that is running whenever its worker is killed is probably killing it.
constexpr std::uint32_t max_suspicions = 25;

// A child's ids differ from one try of its parent to the next, but its path does not.
std::uint64_t hash_call(const Call& call, FunctionId function) {
  std::uint64_t hash = hash_bytes(call.arguments.head.view()) ^ number(function);
  for (const Bytes& block : call.arguments.blocks) hash = hash_bytes(block.view(), hash);
  for (const std::vector<Cell*>* cells : {&call.inputs, &call.futures}) {
    for (const Cell* cell : *cells)
      hash = hash_pair(hash, cell->path != TaskPath::none ? number(cell->path) : number(cell->id));
  }
  return hash;
}

}  // namespace

WorkerCore::WorkerCore(Host& host, Settings settings)
    : host_{host},
      settings_{std::move(settings)},
      free_slots_{settings_.slots},
      usual_duration_{std::chrono::milliseconds{2}} {}

WorkerCore::~WorkerCore() {
  cells_.for_each([this](Cell& cell) {
    if (cell.job != nullptr) job_slab_.destroy(*cell.job);
  });
  while (Job* job = unreported_.pop_front()) {
    cell_slab_.destroy(*job->cell);
    job_slab_.destroy(*job);
  }
}

Routine& WorkerCore::routine_for(FunctionId id, const Function* function) {
  if (last_routine_ != nullptr && last_routine_->tally.function == id) return *last_routine_;
  const auto [entry, is_new] = routines_.try_emplace(id);
  Routine& routine = entry->second;
  if (is_new) {
    routine = {function != nullptr ? function : host_.find_function(id), {id}};
    routine.is_pipelined = routine.function != nullptr && host_.is_pipelined(*routine.function);
  }
  return *(last_routine_ = &routine);
}

Job& WorkerCore::new_job(Cell& cell, Routine& routine) {
  ++unstarted_;
  return *(cell.job = &job_slab_.make(cell, routine));
}

Cell& WorkerCore::submit_child(Job& parent, Call&& call) {
  const FunctionId function = call.function != nullptr ? call.function->id : FunctionId::scatter;
  if (parent.policy && parent.policy->setup != TaskId::none) require_setup(call, parent.policy->setup);
  const std::uint64_t key = hash_call(call, function);
  const TaskPath path{hash_pair(number(parent.path) + parent.siblings.next_number(key) * 0x9e3779b97f4a7c15, key)};
  const auto child_level = static_cast<std::uint8_t>(std::clamp<int>(parent.level + 1, level::nested, level::deepest));
  parent.routine->blocking_streak = 0;

  if (parent.kept_children) {
    if (const auto kept = parent.kept_children->find(path); kept != parent.kept_children->end()) {
      Cell& cell = refer_to(kept->second);
      cell.path = path;
      hold(cell);
      release_all(call.inputs);
      release_all(call.futures);
      return cell;
    }
  }
  // Only the scheduler knows where there are GPUs, memory and resources to spare, and what the checkpoint holds.
  const bool has_key = checkpointing_ && (call.function == nullptr || policy_of(call.policy).durable);
  if (has_key || is_join(function) || (call.policy && !call.policy->needs.plain())) {
    Cell& cell =
        submit_to_scheduler(std::move(call), {.parent = name(*parent.cell), .path = path, .level = child_level});
    cell.path = path;
    return cell;
  }

  Cell& cell = new_cell();
  Job& job = new_job(cell, routine_for(function, call.function));
  job.arguments = std::move(call.arguments);
  job.inputs = std::move(call.inputs);
  job.futures = std::move(call.futures);
  job.policy = std::move(call.policy);
  job.path = cell.path = path;
  job.position = TaskPath{hash_pair(number(parent.position) ^ number(function), parent.siblings.count())};
  job.level = child_level;
  job.born_tick = tick_;
  job.parent = &parent;
  parent.children.push_back(job);
  unreported_.push_back(job);
  stir();
  if (parent.stopped()) {
    fail(job, make_failure(Failure::Kind::cancelled,
                           fmt::format("{} was cancelled with its parent, {}.", job.label(), parent.label())));
  } else {
    admit(job);
  }
  if (free_slots_ > 0) dispatch();
  return cell;
}

Job& WorkerCore::accept(TaskSpec& spec) {
  ++received_;
  Cell& cell = refer_to(spec.id);
  WEFT_CHECK(cell.job == nullptr);
  Job& job = new_job(cell, routine_for(spec.function, nullptr));
  job.arguments = std::move(spec.arguments);
  job.policy = std::move(spec.policy);
  // A setup's arguments are not spilled, since nobody would send it again if the disk lost them.
  if (job.is_setup())
    setups_.add(spec.id);
  else if (job.arguments.size() > light_value_limit)
    shelve_arguments(job);
  job.inputs.reserve(spec.inputs.size());
  for (const TaskId input : spec.inputs) job.inputs.push_back(&refer_to(input));
  if (!spec.futures.empty()) job.futures = hold_all(spec.futures);
  job.path = job.position = spec.path != TaskPath::none ? spec.path : root_path(spec.id);
  job.level = spec.level;
  job.pinned = spec.place == TaskSpec::Place::pinned;
  job.cpus = std::min(policy_of(job.policy).needs.cpus, settings_.slots);
  if (policy_of(job.policy).needs.gpus > 0) gpu_.set_recalled(false);
  job.failures = spec.failures;
  job.attempt = spec.failures + spec.losses;
  cell.references.fetch_sub(1, std::memory_order_relaxed);  // The job keeps it.
  return job;
}

// A child with a time or a random seed in its arguments has a new path on each try, so its position counts too. That
// may be another child's on the next try, so it takes more to be condemned by it.
FailurePtr WorkerCore::apply_blame(Job& job) {
  for (const TaskPath key : {job.path, job.position}) {
    const auto found = blames_.find(key);
    if (found == blames_.end()) continue;
    const CrashRecord& blame = found->second;
    const std::uint64_t tries =
        std::max<std::uint64_t>(min_crash_tries, policy_of(job.policy).retries + std::uint64_t{1}) +
        (key == job.path ? 0 : extra_tries_by_position);
    if (blame.crashes >= tries || blame.suspicions >= max_suspicions)
      return make_failure(blame.failure->kind, job.label() + " " + blame.failure->text);
    if (key == job.path && blame.failure->kind == Failure::Kind::crashed) {
      job.attempt = std::max(job.attempt, job.failures + blame.crashes + blame.suspicions);
    }
    if (!blame.alone || job.cpus == 0) continue;
    job.cpus = settings_.slots;
    // Suspects that secede would overlap again, so they are kept ever further apart.
    job.extra_grace_ticks = 1U << std::min(2 * blame.suspicions, 14U);
  }
  return nullptr;
}

void WorkerCore::admit(Job& job) {
  if (job.cell->settled(true)) return conclude(job);  // A copy of its lost value had reached this worker.
  if (job.routine->function == nullptr) {
    if (job.routine->tally.function != FunctionId::scatter) {
      return fail(job,
                  make_failure(Failure::Kind::threw, fmt::format("worker {} does not have this task's function. If it "
                                                                 "is in a library that the program loads at run time, "
                                                                 "load that before weft::init.",
                                                                 settings_.name)));
    }
    set_value(*job.cell, std::exchange(job.arguments, {}), std::exchange(job.futures, {}));
    return conclude(job);
  }
  if (!blames_.empty()) {
    if (FailurePtr verdict = apply_blame(job)) return fail(job, std::move(verdict));
  }
  if (job.inputs.empty()) return make_ready(job);

  if (std::all_of(job.inputs.begin(), job.inputs.end(), [](const Cell* input) { return input->settled(true); }) ||
      std::any_of(job.inputs.begin(), job.inputs.end(),
                  [](const Cell* input) { return input->current() == Cell::State::failed; })) {
    return proceed(job);
  }
  job.watchers.reserve(job.inputs.size());  // Watchers are linked, so they must not move.
  for (Cell* input : job.inputs) {
    if (input->settled(true)) continue;
    ++job.missing_inputs;
    watch(job.watchers.emplace_back(Watcher{{}, input, &job, true}));
    demand(*input, true);
    if (input->current() == Cell::State::pending && input->job == nullptr) {
      hold(*input);
      hurry();
    }
  }
}

void WorkerCore::move_to(Job& job, List<Job>* list) {
  if (job.list != nullptr) job.list->erase(job);
  job.list = list;
  if (list != nullptr) list->push_back(job);
}

void WorkerCore::unblock(Job& job) { move_to(job, &unblocked_); }

void WorkerCore::catch_up() {
  do {
    while (Job* job = unblocked_.front()) {
      move_to(*job, nullptr);
      proceed(*job);
    }
    if (Job* job = gpu_.admissible()) give_gpu_to(*job);
    dispatch();
  } while (!unblocked_.empty() || gpu_.admissible() != nullptr);
  if (const Job* job = gpu_.take_new_next()) announce_gpu_inputs(*job);
  if (shelf_.bytes() > marks_.floor) spill(claimed_bytes(), nullptr);
  if (has_queued_fetches()) launch_fetches();
}

// What the job was watching has settled.
void WorkerCore::proceed(Job& job) {
  if (job.stage == Stage::forwarding) {
    const Cell& target = *job.target;
    if (target.current() == Cell::State::failed) return fail(job, target.extra->failure);
    if (target.current() == Cell::State::spilled) name(*job.cell);  // As every task with a spilled value is.
    std::vector<Cell*> futures{target.futures().begin(), target.futures().end()};
    for (Cell* future : futures) retain(*future);
    set_value(*job.cell, target.value, std::move(futures));
    return conclude(job);
  }
  for (const Cell* input : job.inputs) {
    if (input->current() == Cell::State::failed) return fail(job, input->extra->failure);
  }
  make_ready(job);
}

void WorkerCore::take_outcome(Job& job, Outcome&& outcome) {
  Cell& cell = *job.cell;
  if (job.stopped()) outcome.failure = job.stop_reason;
  if (outcome.input_lost && !outcome.failure)
    return cell.settled(true) ? conclude(job) : hand_back(job, &Report::returns);
  if (outcome.forwards && !outcome.failure && outcome.futures.empty()) {
    outcome.failure = make_failure(Failure::Kind::threw, job.label() + " returned an empty future.");
  }
  if (outcome.failure) {
    if (job.in_gang() && !cell.settled(true)) {
      if (!job.stopped()) report_.member_failures.push_back({cell.id, outcome.failure});
      hand_back(job, &Report::returns);
    } else if (!job.has_retries_left() || cell.settled(true)) {
      fail_in_public(job, std::move(outcome.failure));
    } else {
      hand_back(job, &Report::retries);
    }
    release_all(outcome.futures);
  } else if (outcome.forwards) {
    job.stage = Stage::forwarding;
    gpu_.release(job);
    job.target = outcome.futures.front();
    if (job.target->settled(true)) return proceed(job);
    if (policy_of(job.policy).needs.reserves()) {
      report_.forwarding.push_back(cell.id);
      hurry();
    }
    job.missing_inputs = 1;
    job.watchers = {Watcher{{}, job.target, &job, true}};
    watch(job.watchers.front());
    demand(*job.target);
    job.since = last_tick_time_;
    move_to(job, &waiting_);
    hurry_requests();
    if (!cell.named() && cell.references.load(std::memory_order_relaxed) == 0) dispose(job);
  } else {
    set_value(cell, std::move(outcome.value), std::move(outcome.futures));
    conclude(job);
  }
}

void WorkerCore::fail(Job& job, FailurePtr failure) {
  set_failure(*job.cell, std::move(failure));
  conclude(job);
}

// The job's cell has its outcome.
void WorkerCore::conclude(Job& job) {
  Cell& cell = *job.cell;
  detach(job);
  if (cell.named()) {
    if (job.is_setup()) end_setup(cell);
    retain(cell);
    stop_keeping(cell);
    report_result(cell, small_limit_);
    destroy(job);
    return release(cell);
  }
  const bool failed = cell.current() == Cell::State::failed;
  if (!failed)
    ++job.routine->tally.finished;
  else if (cell.extra->failure->kind != Failure::Kind::cancelled)
    ++job.routine->tally.failed;
  if (cell.references.load(std::memory_order_relaxed) == 0) return dispose(job);
  if (cell.value.size() > small_value_limit || checkpointing_ || (job.inputs.empty() && job.futures.empty())) return;
  // A small result is never lost once it is reported, so it needs no recipe, unless keys are made from that.
  retain(cell);
  release_all(job.inputs);
  release_all(job.futures);
  release(cell);
}

void WorkerCore::end_setup(const Cell& cell) {
  const bool failed = cell.current() == Cell::State::failed;
  setups_.end(cell.id, failed ? cell.extra->failure : nullptr);
  if (!failed) last_setup_ = cell.id;
  while (Job* job = awaiting_setup_.front()) unblock(*job);
}

// The job leaves without a result. Whoever here still wants that will hear of it from the scheduler.
void WorkerCore::hand_back(Job& job, TaskIds Report::*list) {
  Cell& cell = *job.cell;
  const bool wanted = cell.references.load(std::memory_order_relaxed) > 0;
  retain(cell);
  const TaskId id = name(cell);
  (report_.*list).push_back(id);
  if (wanted) hold(cell);
  cell.stored = false;  // The scheduler took no note of a copy that came while the task was assigned here.
  detach(job);
  destroy(job);
  release(cell);
  hurry();
}

// Takes the job out of every queue and wait.
void WorkerCore::detach(Job& job) {
  if (job.stage == Stage::finished) return;
  if (job.stage == Stage::ready) dequeue(job);
  if (job.arguments_shelved) shelf_.remove(job.arguments);
  if (job.policy) gpu_.release(job);
  --(job.stage <= Stage::ready ? unstarted_ : started_);
  job.stage = Stage::finished;
  move_to(job, nullptr);
  for (Watcher& watcher : job.watchers) unwatch(watcher);
  while (Job* child = job.children.pop_front()) child->parent = nullptr;
}

void WorkerCore::destroy(Job& job) {
  if (List<Job, Unreported>::linked(job)) unreported_.erase(job);
  if (job.parent != nullptr) job.parent->children.erase(job);
  job.cell->job = nullptr;
  release_all(job.inputs);
  release_all(job.futures);
  if (job.target != nullptr) release(*job.target);
  job_slab_.destroy(job);
}

// Ends the job, and its cell too if nothing else keeps that.
void WorkerCore::dispose(Job& job) {
  Cell& cell = *job.cell;
  retain(cell);
  detach(job);
  destroy(job);
  release(cell);
}

// The fate of a reported task is the scheduler's to decide, and a running one runs on.
void WorkerCore::abandon(Cell& cell) {
  Job& job = *cell.job;
  if (cell.named() || job.stage == Stage::running) return;
  detach(job);
  destroy(job);
}

}  // namespace weft::detail
