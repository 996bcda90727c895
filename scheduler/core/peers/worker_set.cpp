#include "scheduler/core/peers/worker_set.hpp"

#include <utility>

#include "common/base/check.hpp"

namespace weft::detail::scheduler {

template <WorkerList Which>
void WorkerSet::set_listed(WorkerState& worker, bool listed) {
  auto& list = std::get<List<WorkerState, On<Which>>>(lists_);
  if (list.linked(worker) == listed) return;
  if (listed) {
    list.push_back(worker);
    ++counts_[number(Which)];
  } else {
    list.erase(worker);
    --counts_[number(Which)];
  }
}

void WorkerSet::add(WorkerState& worker) {
  WEFT_CHECK(by_name_.emplace(worker.profile.name, &worker).second);
  by_id_.emplace(worker.id, &worker);
  by_capacity_[worker.profile.capacity].insert(worker.profile.name);
  total_memory_ += worker.profile.capacity.memory;
  total_slots_ += worker.profile.capacity.cpus;
  update(worker);
}

void WorkerSet::remove(WorkerState& worker) {
  worker.suspended = true;
  update(worker);
  by_name_.erase(worker.profile.name);
  by_id_.erase(worker.id);
  const auto group = by_capacity_.find(worker.profile.capacity);
  group->second.erase(worker.profile.name);
  if (group->second.empty()) by_capacity_.erase(group);
  count_load(worker.load, {});
  total_memory_ -= worker.profile.capacity.memory;
  total_slots_ -= worker.profile.capacity.cpus;
  std::erase(changed_, &worker);
}

void WorkerSet::set_load(WorkerState& worker, const WorkerLoad& load) {
  count_load(std::exchange(worker.load, load), load);
}

void WorkerSet::count_load(const WorkerLoad& before, const WorkerLoad& after) {
  load_totals_.unstarted += std::uint64_t{after.unstarted} - before.unstarted;
  load_totals_.running += std::uint64_t{after.running} - before.running;
  load_totals_.seceded += std::uint64_t{after.seceded} - before.seceded;
}

WorkerState* WorkerSet::find(PeerId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

WorkerState& WorkerSet::at_or_after(PeerId id) const {
  const auto found = by_id_.lower_bound(id);
  return *(found == by_id_.end() ? by_id_.begin() : found)->second;
}

bool WorkerSet::has_capable(const ResourceSet& needs, std::size_t wanted) const {
  std::size_t capable = 0;
  for (const std::string& name : needs.workers) {
    const auto found = by_name_.find(name);
    capable += found != by_name_.end() && needs.fit(found->second->profile.capacity, {});
  }
  for (auto group = by_capacity_.rbegin(); needs.workers.empty() && capable < wanted && group != by_capacity_.rend();
       ++group) {
    if (needs.fit(group->first, {})) capable += group->second.size();
  }
  return capable >= wanted;
}

void WorkerSet::update(WorkerState& worker) {
  const bool any_usable = count(WorkerList::usable) > 0;
  set_listed<WorkerList::usable>(worker, worker.is_usable());
  set_listed<WorkerList::draining>(worker, !worker.suspended && !worker.is_usable());
  classify(worker);
  if (any_usable == (count(WorkerList::usable) > 0)) return;
  // Whether draining workers take nested tasks has just changed.
  for (const auto& [name, other] : by_name_) classify(*other);
}

void WorkerSet::classify(WorkerState& worker) {
  const bool roots = takes_roots(worker);
  const bool nested_only = !roots && takes_nested(worker);
  set_listed<WorkerList::idle>(worker, roots && worker.idle() > 0);
  set_listed<WorkerList::idle_for_nested>(worker, nested_only && worker.idle() > 0);
  set_listed<WorkerList::with_room>(worker, roots && worker.room() > 0);
  set_listed<WorkerList::with_room_for_nested>(worker, nested_only && worker.room() > 0);
  set_listed<WorkerList::saturated>(worker, takes_nested(worker) && worker.load.saturated);
  if (const bool in_plans = roots && !worker.is_congested() && worker.load.plan_window_end != 0;
      in_plans != is_in_plans(worker)) {
    set_listed<WorkerList::in_plans>(worker, in_plans);
    const std::uint64_t slots = worker.profile.capacity.cpus;
    slots_in_plans_ += in_plans ? slots : -slots;
  }
  const bool can_be_asked = !worker.suspended && !worker.recalling;
  set_listed<WorkerList::stealable>(worker, can_be_asked && worker.load.stealable > 0);
  set_listed<WorkerList::stealable_nested>(worker, can_be_asked && worker.load.stealable_nested > 0);
  if (worker.profile.capacity.gpus > 0) {
    set_listed<WorkerList::idle_gpu>(worker, takes_nested(worker) && worker.reserved.gpus == 0 &&
                                                 worker.reserved.gpu_memory == 0 && worker.idle() > 0);
    set_listed<WorkerList::gpu_queue>(worker,
                                      !worker.suspended && worker.reserved.gpus > 1 && !worker.gpu_tasks_recalled);
  }
  if (!std::exchange(worker.changed, true)) changed_.push_back(&worker);
}

std::vector<WorkerState*> WorkerSet::take_changed() {
  for (WorkerState* worker : changed_) worker->changed = false;
  return std::exchange(changed_, {});
}

}  // namespace weft::detail::scheduler
