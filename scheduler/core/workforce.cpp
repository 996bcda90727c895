#include "scheduler/core/workforce.hpp"

#include "common/base/check.hpp"

namespace weft::detail {

template <Roster Which>
void Workforce::enrol(Peer& worker, bool member) {
  auto& list = std::get<List<Peer, On<Which>>>(rosters_);
  if (list.linked(worker) == member) return;
  if (member) {
    list.push_back(worker);
    ++counts_[number(Which)];
  } else {
    list.erase(worker);
    --counts_[number(Which)];
  }
}

void Workforce::add(Peer& worker) {
  WEFT_CHECK(by_name_.emplace(worker.profile.name, &worker).second);
  by_id_.emplace(worker.id, &worker);
  kinds_[worker.profile.capacity].insert(worker.profile.name);
  memory_ += worker.profile.capacity.memory;
  slots_ += worker.profile.capacity.cpus;
  update(worker);
}

void Workforce::remove(Peer& worker) {
  worker.suspended = true;
  update(worker);
  by_name_.erase(worker.profile.name);
  by_id_.erase(worker.id);
  const auto kind = kinds_.find(worker.profile.capacity);
  kind->second.erase(worker.profile.name);
  if (kind->second.empty()) kinds_.erase(kind);
  count_load(worker.load, {});
  memory_ -= worker.profile.capacity.memory;
  slots_ -= worker.profile.capacity.cpus;
  std::erase(changed_, &worker);
}

void Workforce::set_load(Peer& worker, const WorkerLoad& load) { count_load(std::exchange(worker.load, load), load); }

void Workforce::count_load(const WorkerLoad& before, const WorkerLoad& after) {
  busyness_.unstarted += std::uint64_t{after.unstarted} - before.unstarted;
  busyness_.running += std::uint64_t{after.running} - before.running;
  busyness_.seceded += std::uint64_t{after.seceded} - before.seceded;
}

Peer* Workforce::find(PeerId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

Peer& Workforce::at_or_after(PeerId id) const {
  const auto found = by_id_.lower_bound(id);
  return *(found == by_id_.end() ? by_id_.begin() : found)->second;
}

bool Workforce::has_able(const ResourceSet& needs, std::size_t wanted) const {
  std::size_t able = 0;
  for (const std::string& name : needs.workers) {
    const auto found = by_name_.find(name);
    able += found != by_name_.end() && needs.fit(found->second->profile.capacity, {});
  }
  for (auto kind = kinds_.rbegin(); needs.workers.empty() && able < wanted && kind != kinds_.rend(); ++kind) {
    if (needs.fit(kind->first, {})) able += kind->second.size();
  }
  return able >= wanted;
}

void Workforce::update(Peer& worker) {
  const bool any_usable = count(Roster::usable) > 0;
  enrol<Roster::usable>(worker, !worker.suspended && !worker.draining);
  enrol<Roster::leaving>(worker, !worker.suspended && worker.draining);
  sort(worker);
  if (any_usable == (count(Roster::usable) > 0)) return;
  for (const auto& [name, other] : by_name_) sort(*other);
}

void Workforce::sort(Peer& worker) {
  const bool roots = takes_roots(worker);
  const bool nested_only = !roots && takes_nested(worker);
  enrol<Roster::idle>(worker, roots && worker.idle() > 0);
  enrol<Roster::idle_for_nested>(worker, nested_only && worker.idle() > 0);
  enrol<Roster::roomy>(worker, roots && worker.room() > 0);
  enrol<Roster::roomy_for_nested>(worker, nested_only && worker.room() > 0);
  const bool can_be_asked = !worker.suspended && !worker.recalling;
  enrol<Roster::spare>(worker, can_be_asked && worker.load.spare > 0);
  enrol<Roster::spare_nested>(worker, can_be_asked && worker.load.spare_nested > 0);
  if (worker.profile.capacity.gpus > 0) {
    enrol<Roster::idle_gpu>(worker, takes_nested(worker) && worker.reserved.gpus == 0 && worker.idle() > 0);
    enrol<Roster::waiting_for_gpu>(worker, !worker.suspended && worker.reserved.gpus > 1 && !worker.gpu_tasks_recalled);
  }
  if (!std::exchange(worker.changed, true)) changed_.push_back(&worker);
}

std::vector<Peer*> Workforce::take_changed() {
  for (Peer* worker : changed_) worker->changed = false;
  return std::exchange(changed_, {});
}

}  // namespace weft::detail
