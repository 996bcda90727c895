// The part of SchedulerCore that chooses a worker for each task.

#include <algorithm>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

// Locality and priority send tasks past a worker's window, up to this many for each slot.
constexpr std::size_t max_extra_per_slot = 1024;
// A task may be sent after its unfinished inputs, so that a chain runs without a round trip for each link.
constexpr std::size_t max_followed_inputs = 4;
constexpr std::size_t max_followers = 16384;
// Inputs smaller than this cost less to move than to wait for.
constexpr std::uint64_t notable_input_bytes = std::uint64_t{64} << 10;
// A window this wide means tiny tasks. They go out in runs, which keeps neighbours, and so their dependents, together.
constexpr std::int64_t wide_window = 16;
// A value with more copies than this draws no task to any of them: it is everywhere, or on its way there.
constexpr std::size_t max_compared_copies = 32;
// The least occupied is chosen among this many workers, and a few more for each task.
constexpr std::size_t min_asked = 64;

bool can_take_extra(const Peer& worker) {
  return worker.assigned_count < max_extra_per_slot * worker.profile.capacity.cpus;
}

bool overtakes(const Task& task, const Peer& worker) {
  return !worker.priorities.empty() && worker.priorities.begin()->first < task.priority() && can_take_extra(worker);
}

// Whether the task's inputs are on the worker, or it may as well fetch them because no other GPU has them.
bool has_inputs_for_gpu(const Task& task, const Peer& worker, bool may_fetch) {
  const auto has_gpu = [](const Peer* holder) { return holder->profile.capacity.gpus > 0; };
  return std::all_of(task.inputs().begin(), task.inputs().end(), [&](const Task* input) {
    if (input->state != Task::State::stored || worker.stored.contains(input->id)) return true;
    const auto& copies = input->extra->copies;
    return may_fetch && copies.size() <= max_compared_copies && std::none_of(copies.begin(), copies.end(), has_gpu);
  });
}

}  // namespace

void SchedulerCore::enqueue(Task& task) {
  set_state(task, State::ready);
  begin_reading(task);
  pools_.push(task);
}

void SchedulerCore::schedule(Time now) {
  now_ = now;
  pass_due_ = false;
  steps_left_ = placements_left_ = settings_.steps_per_pass;
  catch_up();
  if (settings_.checkpointing) {
    for (const Key key : std::exchange(leaderless_calls_, {})) run_next_call(key);
    catch_up();
    start_saves();
    start_loads();
  }
  set_small_limit();
  continue_handovers();
  if (recipe_bytes_ > settings_.recipe_budget / 2 || !being_copied_.empty()) trim_recipes();
  if (std::exchange(values_were_lost_, false)) recall_for_lost_inputs();

  for (const Peer* worker : workforce_.take_changed()) pools_.note_change(*worker);
  if (std::exchange(workers_were_lost_, false)) {
    for (auto& [needs, pool] : pools_.all()) pools_.mark_due(pool);
  }
  if (!earmarks_.workers.empty()) review_earmarks();
  // These have fewer workers to choose from, so they choose first.
  for (Pool* pool : pools_.take_due()) {
    if (!workforce_.has_able(*pool->needs, std::max(1U, pool->needs->gang))) {
      starve(*pool);
      continue;
    }
    pool->famine.reset();
    if (pool->needs->gang != 0)
      place_gangs(*pool);
    else
      place_special(*pool);
  }
  place_plain();
  if (placements_left_ > 0) {
    steal();
    recall_gpu_tasks();
  }
  if (!has_backlog()) steps_left_ = settings_.steps_per_pass;
}

bool SchedulerCore::may_place() {
  pass_due_ |= placements_left_ == 0;
  if (placements_left_ == 0) return false;
  --placements_left_;
  return true;
}

// Since the task became ready, its client may have gone or an input may have been lost. Then it leaves its pool.
bool SchedulerCore::is_fit_to_go(Task& task) {
  if (cancel_if_abandoned(task)) return false;
  if (task.has_inputs()) return true;
  requeue(task);
  return false;
}

Peer* SchedulerCore::holder_of_inputs(const Task& task) const {
  if (task.moved || task.input_count == 0) return nullptr;
  absl::flat_hash_map<const Peer*, std::uint64_t> local_bytes;
  Peer* best = nullptr;
  const auto rank = [&](const Peer* worker) { return std::pair{local_bytes[worker], worker->room()}; };
  for (const Task* input : task.inputs()) {
    if (input->state != State::stored || input->extra->copies.size() > max_compared_copies) continue;
    for (Peer* worker : input->extra->copies) {
      if (!workforce_.takes(*worker, task) || !can_take_extra(*worker)) continue;
      local_bytes[worker] += input->extra->size;
      if (best == nullptr || rank(worker) > rank(best)) best = worker;
    }
  }
  return best != nullptr && (best->idle() > 0 || local_bytes[best] >= notable_input_bytes) ? best : nullptr;
}

// A worker runs its queue in order of priority, so a task is sent to one that would otherwise start a lesser one.
Peer* SchedulerCore::worker_to_overtake(const Task& task) {
  constexpr std::size_t max_asked = 32;
  if (assigned_priorities_.empty() || assigned_priorities_.begin()->first >= task.priority()) return nullptr;
  for (std::size_t i = 0; i < std::min(max_asked, workforce_.count(Roster::usable)); ++i) {
    Peer* worker = workforce_.next<Roster::usable>();
    if (workforce_.takes(*worker, task) && overtakes(task, *worker)) return worker;
  }
  return nullptr;
}

// Only an input's first dependent follows it, or a wide fan-out would land on one worker.
Peer* SchedulerCore::worker_to_follow(const Task& task) const {
  if (task.state != State::waiting || !task.plain() || task.moved || task.input_count > max_followed_inputs ||
      task.is_join())
    return nullptr;
  Peer* worker = nullptr;
  for (const Task* input : task.inputs()) {
    if (input->has_value()) continue;
    const bool leads =
        input->state == State::assigned && !input->dependents.empty() && input->dependents.front() == task.id;
    if (!leads || (worker != nullptr && worker != input->worker)) return nullptr;
    worker = input->worker;
  }
  if (worker == nullptr || worker->assigned_count >= max_followers || !workforce_.takes(*worker, task)) return nullptr;
  const auto costly = [&](const Task* input) {
    return input->state == State::stored && input->extra->size >= notable_input_bytes &&
           !worker->stored.contains(input->id);
  };
  return std::any_of(task.inputs().begin(), task.inputs().end(), costly) ? nullptr : worker;
}

void SchedulerCore::place_plain() {
  Pool& pool = pools_.plain();
  if (workers().empty() && !pool.ready.empty()) return starve(pool);
  pool.famine.reset();
  pool.held_back = false;

  bool nested_only = false;
  Peer* in_run = nullptr;
  std::int64_t run_left = 0;
  while (Task* task = pool.ready.top(nested_only)) {
    if (!may_place()) return;
    if (!is_fit_to_go(*task)) continue;
    if (holds_back(*task)) {
      nested_only = pool.held_back = true;
      if (task->level >= level::nested) return;
      ++placements_left_;
      continue;
    }
    const bool nested = task->level >= level::nested;
    Peer* worker = holder_of_inputs(*task);
    if (worker == nullptr && run_left > 0 && in_run->room() > 0 && workforce_.takes(*in_run, *task)) {
      --run_left;
      worker = in_run;
    }
    if (worker == nullptr) {
      if (nested) worker = workforce_.next<Roster::idle_for_nested>();
      if (worker == nullptr) worker = workforce_.next<Roster::idle>();
      if (worker == nullptr) worker = workforce_.next<Roster::roomy>();
      if (worker == nullptr && nested) worker = workforce_.next<Roster::roomy_for_nested>();
      if (worker != nullptr && worker->room() >= wide_window) {
        in_run = worker;
        run_left =
            static_cast<std::int64_t>(pool.ready.size() / std::max<std::size_t>(1, workforce_.count(Roster::roomy))) -
            1;
      }
    }
    if (worker == nullptr) worker = worker_to_overtake(*task);
    if (worker != nullptr) {
      assign(*task, *worker);
    } else if (nested) {
      return;
    } else {
      nested_only = true;
      ++placements_left_;  // A root that cannot go is not charged, or it could use up every pass.
    }
  }
}

// A worker lines up tasks for its one GPU, which saves each a round trip, and returns any that has to wait for long.
// Behind a long task there is room for one, whose inputs are fetched and uploaded meanwhile.
bool SchedulerCore::can_line_up(const Task& task, const Peer& worker) const {
  constexpr std::uint32_t longest_line = 64;
  const ResourceSet& needs = task.needs();
  if (needs.gpus != 1 || worker.profile.capacity.gpus != 1 || needs.memory != 0 || !needs.resources.empty() ||
      worker.gang_slots != 0 || needs.cpus > worker.profile.capacity.cpus || worker.room() <= 0 ||
      worker.reserved.gpus == 0 || worker.reserved.gpus >= longest_line)
    return false;
  const bool would_be_next = worker.reserved.gpus == 1;
  if (!task.moved) return has_inputs_for_gpu(task, worker, would_be_next);

  // It has been returned before, and may be again, so sending it must be cheap. Behind a task that waits, perhaps for
  // this very one, it would be hidden from the search for deadlocks.
  if (!would_be_next || task.bytes.size() >= notable_input_bytes || !has_inputs_for_gpu(task, worker, false))
    return false;
  for (const Task& other : worker.assigned) {
    if (other.reserving && other.needs().gpus > 0) return !blockages_.contains(other.id);
  }
  return false;
}

void SchedulerCore::place_special(Pool& pool) {
  pool.held_back = false;
  while (!pool.ready.empty()) {
    const std::size_t wanted = min_asked + 4 * std::min(pool.ready.size(), placements_left_);
    const std::vector<Peer*> asked = pool.shortlist.draw(wanted, *pool.needs, workforce_);
    if (asked.empty()) return;
    if (place_among(asked, pool) && !pool.held_back && !pool.ready.empty()) continue;
    for (const Peer* worker : asked) pool.shortlist.add(*worker);
    return pools_.mark_due(pool);
  }
}

// False if the pass is over before they have all had their fill.
bool SchedulerCore::place_among(const std::vector<Peer*>& asked, Pool& pool) {
  const ResourceSet& needs = *pool.needs;
  // Queueing a task behind others while some worker idles would only get it recalled, unless it has no choice.
  const bool pinned = needs.workers.size() == 1;
  const bool may_queue = pinned || workforce_.count(Roster::idle) + workforce_.count(Roster::idle_for_nested) == 0;
  const auto can_take = [&](const Peer& worker, const Task& task) {
    if (needs.cpus == 0) return !worker.suspended && (pinned || workforce_.takes_nested(worker));
    if (needs.reserves() && !may_pass_earmark(worker, task)) return false;
    if (workforce_.takes(worker, task) && can_line_up(task, worker)) return true;
    return workforce_.takes(worker, task) && needs.fit(worker.profile.capacity, worker.reserved) &&
           (worker.idle() > 0 || (may_queue && (worker.room() > 0 || overtakes(task, worker))));
  };
  // A heap of the able, with the least occupied on top.
  const auto busier = [&](const Peer* a, const Peer* b) {
    const auto rank = [&](const Peer* w) {
      return std::tuple{needs.gpus * w->reserved.gpus, needs.cpus == 0 ? 0 : -w->idle(), w->assigned_count,
                        w->stored_bytes, w->id};
    };
    return rank(a) > rank(b);
  };

  for (const bool nested_only : {false, true}) {
    std::vector<Peer*> able = asked;
    std::make_heap(able.begin(), able.end(), busier);
    while (!able.empty()) {
      Task* task = pool.ready.top(nested_only);
      if (task == nullptr) return true;
      if (!is_fit_to_go(*task)) {
        if (may_place()) continue;
        return false;
      }
      if (holds_back(*task)) {
        pool.held_back = true;
        break;
      }
      Peer* holder = holder_of_inputs(*task);
      if (holder != nullptr && needs.allow(holder->profile.name) && can_take(*holder, *task)) {
        if (!may_place()) return false;
        assign(*task, *holder, pinned);
        continue;
      }
      std::pop_heap(able.begin(), able.end(), busier);
      if (!can_take(*able.back(), *task)) {
        pool.shortlist.note_refusal(*task);
        able.pop_back();
        continue;
      }
      if (!may_place()) return false;
      assign(*task, *able.back(), pinned);
      std::push_heap(able.begin(), able.end(), busier);
    }
  }
  return true;
}

}  // namespace weft::detail
