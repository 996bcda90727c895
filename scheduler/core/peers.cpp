// The part of SchedulerCore that sees clients and workers come and go, and keeps their mail.

#include <fmt/core.h>

#include <algorithm>

#include "common/base/check.hpp"
#include "common/base/units.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t max_news_per_batch = 4096;
constexpr std::size_t max_unread_warnings = 100;
constexpr std::uint32_t max_fruitless_lives = 3;
constexpr std::uint32_t max_memory_deaths = 3;

// Otherwise most of them are on its disk.
bool is_filled_by_values(const Peer& worker) {
  return worker.load.full && worker.stored_bytes > worker.profile.capacity.memory / 2;
}

}  // namespace

Peer& SchedulerCore::new_peer() {
  WEFT_CHECK(!out_of_peer_ids());
  const PeerId id{++last_peer_};
  Peer& peer = *(peers_[id] = std::make_unique<Peer>());
  peer.id = id;
  peer.last_submitted = make_task_id(id, 0);
  peer.batch = ++last_batch_;
  return peer;
}

Peer* SchedulerCore::find_peer(PeerId id) const {
  const auto found = peers_.find(id);
  return found == peers_.end() ? nullptr : found->second.get();
}

PeerId SchedulerCore::add_client() { return *clients_.insert(new_peer().id).first; }

PeerId SchedulerCore::add_worker(WorkerProfile profile, Time now) {
  Peer& worker = new_peer();
  worker.is_worker = true;
  worker.profile = std::move(profile);
  worker.joined = now;
  worker.load.idle_window_end = worker.load.window_end = worker.profile.capacity.cpus;
  workforce_.add(worker);
  if (settings_.checkpointing) mail(worker).checkpointing = true;
  if (small_limit_ != small_value_limit) mail(worker).small_limit = small_limit_;
  for (const SetupRegistry::Setup& setup : setups_.all()) send_setup(setup.call, worker);
  return worker.id;
}

void SchedulerCore::suspend(PeerId id) {
  Peer& worker = *peers_.at(id);
  worker.suspended = true;
  if (std::exchange(worker.recalling, false)) --recalls_under_way_;
  workforce_.update(worker);
}

void SchedulerCore::drain(PeerId id) {
  Peer& worker = *peers_.at(id);
  if (std::exchange(worker.draining, true)) return;
  mail(worker).drain = true;
  workforce_.update(worker);
  begin_handover(worker);
}

void SchedulerCore::remove_peer(PeerId id, const WorkerExit& death, Time now) {
  now_ = now;
  Peer& peer = *peers_.at(id);
  if (peer.is_worker) lose_worker(peer, death);

  const FailurePtr left = make_failure(Failure::Kind::cancelled, "the task was cancelled because its client has gone.");
  departures_.push_back({id, peer.is_worker ? nullptr : left, !peer.is_worker && has_fired_tasks()});
  if (!peer.is_worker && !has_fired_tasks()) abandoners_.emplace(id, left);
  std::vector<std::pair<TaskId, std::uint32_t>> holds{peer.holds.begin(), peer.holds.end()};
  std::sort(holds.begin(), holds.end());  // The table's own order differs from run to run.
  for (const auto& [task, count] : holds) {
    Task& held = *tasks_.find(task);
    std::erase(held.extra->holders, id);
    for (std::uint32_t i = 0; i < count; ++i) unneed(held);
  }
  release_loads(peer);
  if (clients_.erase(id) != 0) drop_unused_setups();
  peers_.erase(id);
  catch_up();
}

void SchedulerCore::lose_worker(Peer& worker, const WorkerExit& death) {
  suspend(worker.id);
  workforce_.remove(worker);
  workers_were_lost_ = true;

  const std::vector<std::pair<Task*, FailurePtr>> too_large = charge_values(worker, death);
  if (death.cause != WorkerExit::Cause::memory || !is_filled_by_values(worker)) blames_.charge(death, worker.profile);

  // Children are kept before the worker's holds go, and values are marked lost before anything is queued again.
  for (const TaskId id : TaskIds{worker.stored.begin(), worker.stored.end()}) remove_copy(*tasks_.find(id), worker);
  std::vector<Task*> interrupted;
  std::vector<Task*> too_long;
  while (Task* task = worker.assigned.front()) {
    if (task->state == State::assigned) {
      if (Gathering* gang = task->gang()) gang->lost_a_worker = true;
      (outlives_workers(*task, worker) ? too_long : interrupted).push_back(task);
      task->losses += task->started && !task->in_gang();
      task->troubled = true;
      keep_children(*task);
      set_state(*task, State::waiting);
    }
    detach(*task);
  }
  for (Task* task : too_long) {
    cancel(*task, make_failure(Failure::Kind::timed_out,
                               fmt::format("{} made no progress through {} whole worker lifetimes; the last, of worker "
                                           "{}, was {}. Give workers a longer "
                                           "walltime, or split the task into children, whose results outlive a worker.",
                                           task->label(), max_fruitless_lives, worker.profile.name,
                                           format_duration(now_ - worker.joined))));
  }
  for (const auto& [task, failure] : too_large) {
    if (!task->has_value()) fail(*task, failure);
  }
  // Roots keep their order. Of a deep chain the last comes first, or each link would start only to wait for the next.
  std::reverse(std::stable_partition(interrupted.begin(), interrupted.end(),
                                     [](const Task* task) { return task->level < level::deepest; }),
               interrupted.end());
  for (Task* task : interrupted) {
    if (task->state == State::waiting) requeue(*task);
  }
  for (const Upload& upload : worker.uploads_owed) end_relay(upload.to, nullptr, upload.id);
}

// A worker can run out of memory over values alone: those that it holds, or those that it is receiving for a task.
// Doing the same again would end the same way, so that is counted against them. Returns those that have had their
// tries.
std::vector<std::pair<Task*, FailurePtr>> SchedulerCore::charge_values(const Peer& worker, const WorkerExit& death) {
  std::vector<std::pair<Task*, FailurePtr>> condemned;
  if (death.cause != WorkerExit::Cause::memory) return condemned;
  const auto charge = [&](Task& task, const std::string& evidence, const char* fix) {
    if (++task.more().memory_deaths < max_memory_deaths) return;
    condemned.emplace_back(
        &task, make_failure(Failure::Kind::crashed,
                            fmt::format("{} does not fit in memory: {} workers have died with it. The last, {} on host "
                                        "{}, {}, while {}. Give workers more memory, or {}.",
                                        task.label(), max_memory_deaths, worker.profile.name, worker.profile.host,
                                        death.how, evidence, fix)));
  };
  if (is_filled_by_values(worker)) {
    const std::string evidence = fmt::format("it held {} of results", format_bytes(worker.stored_bytes));
    for (const TaskId id : worker.stored)
      charge(*tasks_.find(id), evidence, "drop futures once their values have been used");
  } else if (death.suspects.empty()) {
    for (Task& task : worker.assigned) {
      std::uint64_t bytes = task.pending() ? task.bytes.size() : 0;
      for (const Task* input : task.inputs()) bytes += input->state == State::stored ? input->extra->size : 0;
      if (bytes > small_value_limit)
        charge(task, fmt::format("it was receiving its {}", format_bytes(bytes)), "give each task less data");
    }
  }
  return condemned;
}

// Counts a worker's life against a task that computed through most of it, to the deadline, with nothing to show.
bool SchedulerCore::outlives_workers(Task& task, const Peer& worker) const {
  const bool whole_life = worker.draining && task.started && now_ - task.assigned_at >= (now_ - worker.joined) / 2;
  if (!whole_life) return false;

  const Family* kin = task.family.get();
  bool has_excuse = blockages_.contains(task.id) || (kin != nullptr && kin->child_finished);
  if (kin != nullptr) {
    for (const Family& child : kin->children) has_excuse |= child.task->pending();
  }
  return !has_excuse && ++task.more().fruitless_lives >= max_fruitless_lives;
}

Orders& SchedulerCore::mail(Peer& peer) {
  if (!std::exchange(peer.has_mail, true)) addressees_.push_back(peer.id);
  return peer.orders;
}

void SchedulerCore::tell(Peer& peer, TaskId id) {
  mail(peer);
  peer.news.push_back(id);
}

// A submitter that holds its own task knows the result that it reports. Any other hold may be a newer one, made after
// the worker had reported the result and forgotten it.
void SchedulerCore::tell_holders(const Task& task, const Peer* reporter) {
  const PeerId submitter = origin_of(task.id);
  if (task.held_by_submitter && (reporter == nullptr || reporter->id != submitter)) {
    if (Peer* peer = find_peer(submitter)) tell(*peer, task.id);
  }
  if (!task.extra) return;
  for (const PeerId id : task.extra->holders) tell(*peers_.at(id), task.id);
}

Result SchedulerCore::describe(const Task& task) {
  if (task.state == State::failed) return {.id = task.id, .kind = Result::Kind::failed, .failure = task.extra->failure};
  if (task.state == State::done) {
    if (task.archived || task.bytes.size() > small_value_limit) return pointer_to(task, nullptr);
    return {.id = task.id, .value = task.bytes, .futures = task.extra ? task.extra->contained : TaskIds{}};
  }
  // Taking the copies in turn lets a popular value spread from all of them.
  const std::vector<Peer*>& copies = task.extra->copies;
  const Peer* holder = copies[++copy_turn_ % copies.size()];
  for (std::size_t i = 1; i < copies.size() && holder->suspended; ++i) holder = copies[++copy_turn_ % copies.size()];
  return pointer_to(task, holder);
}

Orders* SchedulerCore::next_orders(PeerId id) {
  Peer* peer = find_peer(id);
  if (peer == nullptr || !peer->has_mail) return nullptr;
  if (peer->loaded_bytes != 0 && peer->orders.results.empty()) release_loads(*peer);
  start_relays(*peer);
  for (std::size_t told = 0; !peer->news.empty() && told < max_news_per_batch; peer->news.pop_front()) {
    const Task* task = tasks_.find(peer->news.front());
    if (task == nullptr || task->state < State::stored) continue;  // If it is done again, its holders are told again.
    // Not every holder will read it, so those of a popular value are told only that it is there.
    if (is_rationed(*task, *peer) && task->extra->holders.size() > Spread::readers_per_copy)
      peer->orders.results.push_back(pointer_to(*task, nullptr));
    else
      peer->orders.results.push_back(describe(*task));
    ++told;
  }
  peer->batch = ++last_batch_;
  peer->has_mail = !peer->orders.empty();
  return peer->has_mail ? &peer->orders : nullptr;
}

void SchedulerCore::warn(const std::string& text) {
  warnings_.push_back(text);
  for (const PeerId id : clients_) {
    Peer& client = *peers_.at(id);
    if (client.orders.warnings.size() < max_unread_warnings) mail(client).warnings.push_back(text);
  }
}

}  // namespace weft::detail
