#include "scheduler/core/placement/gang_reservation.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail::scheduler {
namespace {

constexpr Duration review_interval = std::chrono::milliseconds{100};

}  // namespace

bool GangReservation::has_room_for_member(const WorkerState& worker, const ResourceSet& needs) {
  return worker.is_usable() && worker.starting_member == nullptr && needs.allow(worker.profile.name) &&
         needs.fit(worker.profile.capacity, worker.reserved) &&
         needs.cpus + worker.gang_slots <= worker.profile.capacity.cpus;
}

void GangReservation::reserve(const Gang& gang, std::vector<WorkerState*> capable) {
  const Task& leader = gang.leader();
  // A reserved worker may have run short of time for the gang.
  const auto is_capable = [&](PeerId id) { return std::ranges::find(capable, id, &WorkerState::id) != capable.end(); };
  if (current_.leader == leader.id && leader.needs().duration != Duration::zero() &&
      !std::ranges::all_of(current_.workers, is_capable))
    clear();
  if (current_.leader == leader.id || (!current_.workers.empty() && leader.priority() <= current_.priority)) return;
  std::erase_if(capable, [](const WorkerState* worker) { return !worker->is_usable(); });
  if (capable.size() < gang.size) return;
  std::stable_partition(capable.begin(), capable.end(),
                        [&](const WorkerState* worker) { return has_room_for_member(*worker, leader.needs()); });
  capable.resize(gang.size);
  clear();
  current_ = {.leader = leader.id, .priority = leader.priority(), .since = now_};
  for (WorkerState* worker : capable) {
    worker->reserved_for_gang = true;
    current_.workers.push_back(worker->id);
  }
}

void GangReservation::on_gang_starting(const Gang& gang) {
  if (current_.leader == gang.leader().id) clear();
}

void GangReservation::clear() {
  if (current_.workers.empty()) return;
  for (const PeerId id : std::exchange(current_, {}).workers) {
    if (WorkerState* worker = peers_.find_worker(id)) worker->reserved_for_gang = false;
  }
  pools_.reopen_all();
  budget_.request_pass();
}

void GangReservation::review() {
  if (current_.workers.empty()) return;
  const Task* leader = graph_.find(current_.leader);
  if (leader == nullptr || leader->state != TaskState::ready) return clear();
  if (now_ < current_.next_review) return;
  current_.next_review = now_ + review_interval;
  const auto is_unusable = [&](PeerId id) {
    const WorkerState* worker = peers_.find_worker(id);
    return worker == nullptr || !worker->is_usable();
  };
  if (std::ranges::any_of(current_.workers, is_unusable)) return clear();

  // A task that is in the gang's way may itself be waiting for a task that the reservation keeps from running.
  bool admits_nested = std::ranges::any_of(waits_, [&](const auto& entry) {
    const Task& waiter = graph_.at(entry.first);
    return waiter.in_gang() || (waiter.assignment.reserving && waiter.worker()->reserved_for_gang);
  });
  if (Duration& timeout = leader->gang()->reservation_timeout; now_ - current_.since >= timeout) {
    timeout *= 2;
    current_.since = now_;
    admits_nested = true;
  }
  if (std::exchange(current_.admits_nested, admits_nested) == admits_nested && current_.since != now_) return;
  pools_.reopen_all();
}

bool GangReservation::admits(const WorkerState& worker, const Task& task) const {
  if (!worker.reserved_for_gang || task.priority() > current_.priority) return true;
  // The gangs of one pool start in the pool's order, whichever of them was first when the reservation was made.
  const Task* leader = graph_.find(current_.leader);
  if (leader == nullptr || task.needs() == leader->needs()) return true;
  // In the pass in which the reservation times out, root tasks are admitted too.
  return current_.admits_nested && (task.level >= level::nested || current_.since == now_);
}

}  // namespace weft::detail::scheduler
