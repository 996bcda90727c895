#include "scheduler/core/placement/gang_placer.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <utility>

namespace weft::detail::scheduler {
namespace {

// Checking this many workers for room takes about as long as placing one task.
constexpr std::size_t workers_checked_per_step = 4;

}  // namespace

GangPlacer::GangPlacer(PassBudget& budget, WorkerSet& workers, ReadyPools& pools, GangTable& gangs,
                       Assignments& assignments, TaskTransitions& transitions, DisconnectCleanup& cleanup,
                       WorkerDeadlines& deadlines, GangReservation& reservation, const GpuLending& lending)
    : budget_{budget},
      workers_{workers},
      pools_{pools},
      gangs_{gangs},
      assignments_{assignments},
      transitions_{transitions},
      cleanup_{cleanup},
      deadlines_{deadlines},
      reservation_{reservation},
      lending_{lending} {}

void GangPlacer::place(Pool& pool) {
  const ResourceSet& needs = *pool.needs;
  const auto has_room = [&](const WorkerState* worker) {
    return GangReservation::has_room_for_member(
        *worker, lending_.lends_to_gang(*worker, *pool.ready.top()) ? needs.without_gpu() : needs);
  };
  // A gang that did not fit before can fit now only if one of the workers that have changed has room.
  const bool is_new = pool.candidates.is_new();
  if (std::ranges::none_of(pool.candidates.draw(SIZE_MAX, needs, workers_), has_room) && !is_new) return;
  std::vector<WorkerState*> capable = CandidateWorkers{}.draw(SIZE_MAX, needs, workers_);
  std::ranges::sort(capable,
                    [](const WorkerState* a, const WorkerState* b) { return a->profile.name < b->profile.name; });

  std::size_t checked = 0;
  while (Task* leader = pool.ready.top()) {
    if (checked > workers_checked_per_step * budget_.steps_per_pass()) {
      budget_.request_pass();
      return pools_.reopen(pool);
    }
    checked += capable.size();
    if (cleanup_.cancel_if_orphaned(*leader)) continue;
    const std::shared_ptr<Gang> gang = leader->extra->gang;
    if (requeue_if_input_lost(*gang)) continue;
    std::vector<WorkerState*> allowed = capable;
    std::erase_if(allowed, [&](const WorkerState* worker) { return !deadlines_.allows(*worker, *leader); });
    std::vector<WorkerState*> available;
    std::ranges::copy_if(allowed, std::back_inserter(available), [&](const WorkerState* worker) {
      return has_room(worker) && reservation_.admits(*worker, *leader);
    });
    if (available.size() < needs.gang) return reservation_.reserve(*gang, std::move(allowed));
    reservation_.on_gang_starting(*gang);
    start(*gang, choose_workers(*gang, std::move(available)));
  }
}

// Takes the leader out of its pool if a member has lost an input since the gang became ready.
bool GangPlacer::requeue_if_input_lost(Gang& gang) {
  const auto member = std::ranges::find_if_not(gang.members, &Task::has_all_inputs);
  if (member == gang.members.end()) return false;
  gangs_.on_input_lost(gang);
  transitions_.requeue(**member);
  return true;
}

// Returns a worker for each rank. Members get the workers that store their inputs, in order of the bytes stored there.
// The remaining members get the least busy workers.
std::vector<WorkerState*> GangPlacer::choose_workers(const Gang& gang, std::vector<WorkerState*> available) {
  using RankAndWorker = std::pair<std::size_t, PeerId>;
  std::map<RankAndWorker, std::uint64_t> local_bytes;
  for (std::size_t rank = 0; rank < gang.size; ++rank) {
    for (const Task* input : gang.members[rank]->inputs()) {
      if (input->state != TaskState::stored) continue;
      for (const WorkerState* replica : input->extra->replicas) local_bytes[{rank, replica->id}] += input->extra->size;
    }
  }
  std::vector<std::pair<RankAndWorker, std::uint64_t>> claims{local_bytes.begin(), local_bytes.end()};
  std::stable_sort(claims.begin(), claims.end(), [](const auto& a, const auto& b) { return a.second > b.second; });

  absl::flat_hash_map<PeerId, WorkerState*> unused;
  for (WorkerState* worker : available) unused.emplace(worker->id, worker);
  std::vector<WorkerState*> by_rank(gang.size);
  for (const auto& [claim, bytes] : claims) {
    const auto worker = unused.find(claim.second);
    if (by_rank[claim.first] == nullptr && worker != unused.end())
      by_rank[claim.first] = unused.extract(worker).mapped();
  }
  std::erase_if(available, [&](const WorkerState* worker) { return !unused.contains(worker->id); });
  std::stable_sort(available.begin(), available.end(), [](const WorkerState* a, const WorkerState* b) {
    return std::pair{a->idle() <= 0, a->assigned_count} < std::pair{b->idle() <= 0, b->assigned_count};
  });
  auto least_busy = available.begin();
  for (WorkerState*& worker : by_rank) {
    if (worker == nullptr) worker = *least_busy++;
  }
  return by_rank;
}

void GangPlacer::start(Gang& gang, const std::vector<WorkerState*>& by_rank) {
  GangTable::begin_try(gang);
  for (std::size_t rank = 0; rank < gang.size; ++rank) {
    Task& member = *gang.members[rank];
    WorkerState& worker = *by_rank[rank];
    gangs_.on_member_placed(member, worker);
    deadlines_.on_placed(worker, member);
    // No dependent follows a member to its worker, because another try of the gang would have to recall it.
    assignments_.send(member, worker,
                      lending_.lends_to_gang(worker, member) ? TaskSpec::Place::borrowing : TaskSpec::Place::pinned);
    workers_.update(worker);
  }
}

}  // namespace weft::detail::scheduler
