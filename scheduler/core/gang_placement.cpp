// The part of SchedulerCore that finds workers for all the members of a gang at once.
//
// A member needs no idle slot, since it goes to the front of its worker's queue. So only other gangs, and tasks that
// reserve GPUs, memory or resources, can be in its way, and those are kept off the workers that it waits for.

#include <algorithm>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

// Asking this many workers for room takes about as long as placing a task.
constexpr std::size_t asked_per_step = 4;

bool stays(const Peer& worker) { return !worker.suspended && !worker.draining; }

bool has_room_for(const ResourceSet& needs, const Peer& worker) {
  return stays(worker) && worker.starting_member == nullptr && needs.allow(worker.profile.name) &&
         needs.fit(worker.profile.capacity, worker.reserved) &&
         needs.cpus + worker.gang_slots <= worker.profile.capacity.cpus;
}

}  // namespace

void SchedulerCore::place_gangs(Pool& pool) {
  const ResourceSet& needs = *pool.needs;
  const auto has_room = [&](const Peer* worker) { return has_room_for(needs, *worker); };
  const bool is_new = pool.shortlist.is_new();
  if (std::ranges::none_of(pool.shortlist.draw(SIZE_MAX, needs, workforce_), has_room) && !is_new) return;
  std::vector<Peer*> able = Shortlist{}.draw(SIZE_MAX, needs, workforce_);
  std::ranges::sort(able, [](const Peer* a, const Peer* b) { return a->profile.name < b->profile.name; });

  std::size_t asked = 0;
  while (Task* leader = pool.ready.top()) {
    if (asked > asked_per_step * settings_.steps_per_pass) {
      pass_due_ = true;
      return pools_.reopen(pool);
    }
    asked += able.size();
    if (cancel_if_abandoned(*leader)) continue;
    const std::shared_ptr<Gathering> gang = leader->extra->gang;
    if (const auto member = std::ranges::find_if_not(gang->members, &Task::has_inputs); member != gang->members.end()) {
      set_state(*leader, State::waiting);
      leader->gate = Task::Gate::gang;
      gang->mustered = 0;
      requeue(**member);
      continue;
    }
    std::vector<Peer*> hosts;
    std::copy_if(able.begin(), able.end(), std::back_inserter(hosts),
                 [&](const Peer* worker) { return has_room(worker) && may_pass_earmark(*worker, *leader); });
    if (hosts.size() < needs.gang) return earmark(*gang, std::move(able));
    if (earmarks_.leader == leader->id) clear_earmarks();
    start_gang(*gang, hosts);
  }
}

// Members take the workers that have their inputs, those with the most there first. The rest take the least busy.
void SchedulerCore::start_gang(Gathering& gang, std::vector<Peer*>& hosts) {
  std::map<std::pair<std::size_t, PeerId>, std::uint64_t> local_bytes;
  for (std::size_t rank = 0; rank < gang.size; ++rank) {
    for (const Task* input : gang.members[rank]->inputs()) {
      if (input->state != State::stored) continue;
      for (const Peer* copy : input->extra->copies) local_bytes[{rank, copy->id}] += input->extra->size;
    }
  }
  std::vector<std::pair<std::pair<std::size_t, PeerId>, std::uint64_t>> claims{local_bytes.begin(), local_bytes.end()};
  std::stable_sort(claims.begin(), claims.end(), [](const auto& a, const auto& b) { return a.second > b.second; });

  absl::flat_hash_map<PeerId, Peer*> unused;
  for (Peer* host : hosts) unused.emplace(host->id, host);
  std::vector<Peer*> chosen(gang.size);
  for (const auto& [claim, bytes] : claims) {
    const auto host = unused.find(claim.second);
    if (chosen[claim.first] == nullptr && host != unused.end()) chosen[claim.first] = unused.extract(host).mapped();
  }
  std::erase_if(hosts, [&](const Peer* host) { return !unused.contains(host->id); });
  std::stable_sort(hosts.begin(), hosts.end(), [](const Peer* a, const Peer* b) {
    return std::pair{a->idle() <= 0, a->assigned_count} < std::pair{b->idle() <= 0, b->assigned_count};
  });

  gang.phase = Gathering::Phase::running;
  gang.on_workers = gang.size;
  gang.began = gang.lost_a_worker = false;
  gang.brought.assign(gang.size, std::nullopt);
  gang.arrived = 0;
  auto next_host = hosts.begin();
  for (std::size_t rank = 0; rank < gang.size; ++rank) {
    Task& member = *gang.members[rank];
    Peer& host = chosen[rank] != nullptr ? *chosen[rank] : **next_host++;
    set_state(member, State::waiting);
    member.level = std::max(member.level, level::nested);  // So that a worker which takes no roots starts it too.
    host.starting_member = &member;
    send(member, host, true);  // With no dependent behind it, which a new try would have to call back.
    workforce_.update(host);
  }
}

// Pools are served in order, so the first gang that cannot start gets the earmarks.
void SchedulerCore::earmark(Gathering& gang, std::vector<Peer*> able) {
  const Task& leader = *gang.members.front();
  if (earmarks_.leader == leader.id || (!earmarks_.workers.empty() && leader.priority() <= earmarks_.priority)) return;
  std::erase_if(able, [](const Peer* worker) { return !stays(*worker); });
  if (able.size() < gang.size) return;
  std::stable_partition(able.begin(), able.end(),
                        [&](const Peer* worker) { return has_room_for(leader.needs(), *worker); });
  able.resize(gang.size);
  clear_earmarks();
  earmarks_ = {.leader = leader.id, .priority = leader.priority(), .since = now_};
  for (Peer* worker : able) {
    worker->earmarked = true;
    earmarks_.workers.push_back(worker->id);
  }
}

void SchedulerCore::clear_earmarks() {
  if (earmarks_.workers.empty()) return;
  for (const PeerId id : std::exchange(earmarks_, {}).workers) {
    if (Peer* worker = find_peer(id)) worker->earmarked = false;
  }
  pools_.reopen_all();
  pass_due_ = true;
}

// What is in the gang's way may itself be waiting for a task that the earmarks keep from running.
void SchedulerCore::review_earmarks() {
  const Task* leader = tasks_.find(earmarks_.leader);
  const auto is_gone = [&](PeerId id) { return find_peer(id) == nullptr || !stays(*find_peer(id)); };
  if (leader == nullptr || leader->state != State::ready) return clear_earmarks();
  if (now_ < earmarks_.next_review) return;
  earmarks_.next_review = now_ + std::chrono::milliseconds{100};
  if (std::any_of(earmarks_.workers.begin(), earmarks_.workers.end(), is_gone)) return clear_earmarks();

  bool yield = std::any_of(blockages_.begin(), blockages_.end(), [&](const auto& entry) {
    const Task& waiter = *tasks_.find(entry.first);
    return waiter.in_gang() || (waiter.reserving && waiter.worker->earmarked);
  });
  if (Duration& patience = leader->gang()->patience; now_ - earmarks_.since >= patience) {
    patience *= 2;
    earmarks_.since = now_;
    yield = true;
  }
  if (std::exchange(earmarks_.yield_to_nested, yield) == yield && earmarks_.since != now_) return;
  pools_.reopen_all();
}

bool SchedulerCore::may_pass_earmark(const Peer& worker, const Task& task) const {
  if (!worker.earmarked || task.priority() > earmarks_.priority) return true;
  // The gangs of one pool keep its order, whichever of them was first when the marks were made.
  const Task* leader = tasks_.find(earmarks_.leader);
  if (leader == nullptr || task.needs() == leader->needs()) return true;
  return earmarks_.yield_to_nested && (task.level >= level::nested || earmarks_.since == now_);
}

}  // namespace weft::detail
