// The part of SchedulerCore that knows where large values are, gets them moved, and keeps recipes within their budget.

#include <algorithm>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

// A relayed value passes through the scheduler's memory, so each receiver gets only a few at a time.
constexpr std::uint32_t max_relays_per_peer = 4;
constexpr std::size_t max_copies_for_recipes = 8;
constexpr std::uint64_t record_bytes = 400;  // A task, its extras and the allocator's share.

std::size_t lasting_copies(const Task& task) {
  return static_cast<std::size_t>(
      std::count_if(task.extra->copies.begin(), task.extra->copies.end(),
                    [](const Peer* worker) { return !worker->draining && !worker->suspended; }));
}

TaskId next_after(const std::set<TaskId>& ring, TaskId id) {
  const auto next = ring.upper_bound(id);
  return next == ring.end() ? *ring.begin() : *next;
}

}  // namespace

void SchedulerCore::pin_contents(Task& task, TaskIds futures) {
  if (futures.empty() && !task.extra) return;
  Task::Extra& extra = task.more();
  for (const TaskId id : futures) {
    Task* inside = tasks_.find(id);
    if (inside != nullptr && inside != &task) need(*extra.pins.emplace_back(inside));
  }
  extra.contained = std::move(futures);
  extra.size = 0;
}

void SchedulerCore::unpin_contents(Task& task) {
  if (!task.extra) return;
  for (Task* inside : std::exchange(task.extra->pins, {})) unneed(*inside);
}

void SchedulerCore::add_copy(Peer& worker, TaskId id) {
  Task* task = tasks_.find(id);
  if (task != nullptr && task->state == State::done && task->archived) {
    set_state(*task, State::stored);
    first_copies_.erase(id);
  }
  if (task == nullptr || task->state != State::stored) {
    if (task_on(worker, id) == nullptr) mail(worker).drops.push_back(id);  // Otherwise its result is on the way.
    return;
  }
  std::erase(task->extra->incoming, worker.id);
  if (!worker.stored.insert(id).second) return;
  worker.stored_bytes += task->extra->size;
  task->extra->copies.push_back(&worker);
  end_reading(*task, worker.id);
}

void SchedulerCore::remove_copy(Task& task, Peer& worker) {
  if (worker.stored.erase(task.id) == 0) return;
  worker.stored_bytes -= task.extra->size;
  std::erase(task.extra->copies, &worker);
  if (!task.extra->copies.empty()) return;
  drop_copies(task);
  set_state(task, task.archived ? State::done : State::released);
  review_later(task);
  values_were_lost_ = true;
}

void SchedulerCore::drop_copies(Task& task) {
  for (Peer* worker : std::exchange(task.extra->copies, {})) {
    worker->stored.erase(task.id);
    worker->stored_bytes -= task.extra->size;
    mail(*worker).drops.push_back(task.id);
  }
  for (const PeerId id : std::exchange(task.extra->incoming, {})) {
    if (Peer* worker = find_peer(id)) mail(*worker).drops.push_back(task.id);
  }
  if (List<Task>::linked(task)) stored_with_recipes_.erase(task);
  end_spread(task.id);
}

void SchedulerCore::take_miss(Peer& sender, const FetchFailure& miss) {
  if (miss.hold) hold(sender, miss.id, false);
  const Task* task = tasks_.find(miss.id);
  if (task == nullptr || task->pending()) return;
  if (task->state == State::done && task->archived) return want_load(*task, sender);
  if (miss.holder == PeerId::none && is_rationed(*task, sender)) return queue_reader(*task, sender);
  end_reading(*task, sender.id);
  const Peer* holder = find_peer(miss.holder);
  const bool source_is_outdated =
      task->state == State::stored && (holder == nullptr || !holder->stored.contains(miss.id));
  if (source_is_outdated) return tell(sender, miss.id);
  sender.relays_wanted.push_back(miss.id);
  mail(sender);
}

void SchedulerCore::start_relays(Peer& receiver) {
  std::uint64_t bytes = 0;
  while (!receiver.relays_wanted.empty() && receiver.relays_under_way < max_relays_per_peer && bytes < (1 << 20)) {
    const Task* task = tasks_.find(receiver.relays_wanted.front());
    receiver.relays_wanted.pop_front();
    if (task == nullptr) continue;
    if (task->state == State::stored) {
      Peer& holder = *peers_.at(describe(*task).holder);
      holder.uploads_owed.push_back({task->id, receiver.id});
      mail(holder).uploads.push_back(holder.uploads_owed.back());
      ++receiver.relays_under_way;
    } else if (task->state == State::done && !task->archived) {
      receiver.orders.results.push_back(
          {.id = task->id, .value = task->bytes, .futures = task->extra ? task->extra->contained : TaskIds{}});
      bytes += task->bytes.size();
    } else {
      receiver.news.push_back(task->id);
    }
  }
}

void SchedulerCore::take_upload(Peer& worker, Result& upload) {
  const auto owed = std::find_if(worker.uploads_owed.begin(), worker.uploads_owed.end(), [&](const Upload& order) {
    return order.id == upload.id && order.to == upload.holder;
  });
  if (owed == worker.uploads_owed.end()) throw ProtocolError{"a worker sent a value that was not asked for"};
  worker.uploads_owed.erase(owed);

  const bool arrived = upload.kind == Result::Kind::value;
  Task* task = tasks_.find(upload.id);
  if (task != nullptr && task->state == State::stored && !arrived) {
    remove_copy(*task, worker);
  } else if (task != nullptr && task->state == State::stored && upload.holder == PeerId::none) {
    task->archived = false;
    drop_copies(*task);
    set_state(*task, State::done);
    set_grip(*task, Task::Grip::none);
    task->bytes = std::move(upload.value);
    refuge_bytes_ += task->extra->size;
    review_later(*task);
  }
  end_relay(upload.holder, arrived ? &upload : nullptr, upload.id);
}

void SchedulerCore::end_relay(PeerId receiver, Result* value, TaskId id) {
  if (receiver == archive_peer) return take_save(id, value != nullptr ? &value->value : nullptr);
  Peer* peer = find_peer(receiver);
  if (peer == nullptr) return;
  --peer->relays_under_way;
  if (value != nullptr)
    mail(*peer).results.push_back(std::move(*value));
  else
    tell(*peer, id);
}

// Prefers hosts that have no copy, then the emptiest workers, among a few more than it needs.
std::vector<Peer*> SchedulerCore::choose_replicas(const Task& task, std::size_t count) {
  constexpr std::size_t enough_candidates = 64;
  const absl::flat_hash_set<PeerId> incoming{task.extra->incoming.begin(), task.extra->incoming.end()};
  std::set<std::string_view> hosts;
  for (const Peer* worker : task.extra->copies) hosts.insert(worker->profile.host);
  for (const PeerId id : task.extra->incoming) hosts.insert(peers_.at(id)->profile.host);

  std::vector<Peer*> candidates;
  std::set<std::string_view> new_hosts;
  for (std::size_t seen = 0; seen < workforce_.count(Roster::usable); ++seen) {
    if (seen >= enough_candidates && new_hosts.size() >= count) break;
    Peer* worker = workforce_.next<Roster::usable>();
    if (worker->stored.contains(task.id) || incoming.contains(worker->id)) continue;
    candidates.push_back(worker);
    if (!hosts.contains(worker->profile.host)) new_hosts.insert(worker->profile.host);
  }
  std::ranges::stable_sort(candidates, {}, &Peer::stored_bytes);
  std::vector<Peer*> chosen;
  std::vector<Peer*> neighbours;
  for (Peer* worker : candidates) (hosts.insert(worker->profile.host).second ? chosen : neighbours).push_back(worker);
  chosen.insert(chosen.end(), neighbours.begin(), neighbours.end());
  chosen.resize(std::min(count, chosen.size()));
  return chosen;
}

bool SchedulerCore::replicate(TaskId id, std::size_t copies) {
  Task* task = tasks_.find(id);
  if (task == nullptr || task->state != State::stored)
    return task == nullptr || (!task->pending() && !task->under_review);
  std::vector<PeerId>& incoming = task->extra->incoming;
  std::erase_if(incoming, [&](PeerId peer) { return find_peer(peer) == nullptr; });
  const std::size_t wanted = std::min(copies, workforce_.count(Roster::usable));
  const std::size_t there = lasting_copies(*task);
  if (there + incoming.size() >= wanted) return there >= wanted;
  for (Peer* worker : choose_replicas(*task, wanted - there - incoming.size())) {
    incoming.push_back(worker->id);
    mail(*worker).keeps.push_back(id);
    worker->orders.results.push_back(direct_reader(*task, *worker));
  }
  return false;
}

// Has the next passes go once round the values of a leaving worker, unless they are doing so already.
void SchedulerCore::begin_handover(Peer& worker) {
  if (worker.left_to_hand_over != 0 || worker.stored.empty()) return;
  worker.left_to_hand_over = worker.stored.size();
  handing_over_.push_back(worker.id);
  pass_due_ = true;
}

void SchedulerCore::continue_handovers() {
  for (std::size_t steps = settings_.steps_per_pass; steps > 0 && !handing_over_.empty(); handing_over_.pop_front()) {
    Peer* worker = find_peer(handing_over_.front());
    if (worker == nullptr) continue;
    std::size_t& left = worker->left_to_hand_over;
    left = worker->suspended ? 0 : std::min(left, worker->stored.size());
    const std::size_t count = std::min(left, steps);
    hand_over_values(*worker, count);
    steps -= count;
    left -= count;
    if (left > 0) handing_over_.push_back(worker->id);
  }
  pass_due_ |= !handing_over_.empty();
}

void SchedulerCore::hand_over_values(Peer& worker, std::size_t count) {
  constexpr std::size_t max_uploads = 64;
  std::uint64_t uploading = 0;
  const bool may_upload = worker.uploads_owed.empty();
  for (; count > 0; --count) {
    const TaskId id = worker.last_handed_over = next_after(worker.stored, worker.last_handed_over);
    const Task& task = *tasks_.find(id);
    if (task.archived) continue;
    if (workforce_.count(Roster::usable) > 0) {
      (void)replicate(id, 1);
    } else if (may_upload && worker.uploads_owed.size() < max_uploads &&
               refuge_bytes_ + uploading + task.extra->size <= settings_.refuge_budget) {
      uploading += task.extra->size;
      worker.uploads_owed.push_back({id, PeerId::none});
      mail(worker).uploads.push_back(worker.uploads_owed.back());
    }
  }
}

// The search goes on from where the last one stopped, so that asking often costs little.
bool SchedulerCore::drained(PeerId id) {
  Peer& worker = *peers_.at(id);
  const bool is_busy = worker.assigned_count + worker.load.running + worker.load.seceded > 0;
  if (!worker.draining || is_busy || !worker.uploads_owed.empty()) return false;
  for (std::size_t left = worker.stored.size(); left > 0; --left) {
    const Task& task = *tasks_.find(next_after(worker.stored, worker.last_found_safe));
    if (!task.archived && lasting_copies(task) == 0) return false;
    worker.last_found_safe = task.id;
  }
  return true;
}

// The budget is charged with whatever would be freed if there were no recipes.
void SchedulerCore::account_recipe(Task& task) {
  // This recipe is wanted only if the checkpoint turns out to be damaged.
  if (task.archived && recipe_bytes_ > settings_.recipe_budget / 2) set_grip(task, Task::Grip::none);
  std::uint64_t bytes = 0;
  if (task.grip == Task::Grip::recipe)
    bytes += (task.bytes.head.on_heap() ? task.bytes.size() : 0) + task.links.size() * sizeof(TaskId);
  if (task.needed_by == 0 && task.recipes_using > 0) {
    bytes += record_bytes;
    if (task.state == State::done && !task.cut_off && !task.archived) bytes += task.bytes.size();
    if (task.state == State::stored && !task.cut_off) bytes += task.extra->size;
  }
  recipe_bytes_ += bytes - std::exchange(task.charged, bytes);

  const bool worth_cutting = task.state == State::stored && task.grip == Task::Grip::recipe &&
                             (!task.links.empty() || bytes > small_value_limit);
  if (worth_cutting && !task.cut_off && !List<Task>::linked(task)) stored_with_recipes_.push_back(task);
}

void SchedulerCore::drop_recipe(Task& task) {
  if (task.state == State::stored) set_grip(task, Task::Grip::none);
  task.cut_off = task.state == State::stored;
  review_later(task);
}

// From half of the budget on, a value is copied to a second worker and then loses its recipe, which frees the whole
// history behind it. If that cannot keep up, recipes go without waiting for the copy.
void SchedulerCore::trim_recipes() {
  const auto over = [&](std::uint64_t limit) {
    catch_up();
    return to_review_.empty() && recipe_bytes_ > limit;
  };
  while (over(settings_.recipe_budget / 2) && !stored_with_recipes_.empty()) {
    if (being_copied_.size() >= max_copies_for_recipes && !over(settings_.recipe_budget)) break;
    Task& task = *stored_with_recipes_.pop_front();
    if (over(settings_.recipe_budget)) {
      drop_recipe(task);
    } else {
      task.cut_off = true;
      need(*being_copied_.emplace_back(&task));
    }
  }
  std::erase_if(being_copied_, [&](Task* task) {
    if (task->state == State::stored && !replicate(task->id, 2)) return false;
    drop_recipe(*task);
    unneed(*task);
    return true;
  });
  catch_up();
}

}  // namespace weft::detail
