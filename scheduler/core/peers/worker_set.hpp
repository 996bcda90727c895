#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Indexes the workers by name, by capacity, and by what they can take or give back at the moment.
class WorkerSet {
 public:
  /// Sums over the loads that the workers last reported.
  struct LoadTotals {
    std::uint64_t unstarted = 0;
    std::uint64_t running = 0;
    std::uint64_t seceded = 0;
  };
  using NamesByCapacity = std::map<ResourceSet, std::set<std::string_view>>;

  void add(WorkerState& worker);
  void remove(WorkerState& worker);
  /// Call this after changing anything that decides which lists the worker is on.
  void update(WorkerState& worker);
  void set_load(WorkerState& worker, const WorkerLoad& load);
  /// Returns the workers that were updated since the last call.
  [[nodiscard]] std::vector<WorkerState*> take_changed();

  [[nodiscard]] bool empty() const { return by_name_.empty(); }
  [[nodiscard]] const std::map<std::string, WorkerState*>& by_name() const { return by_name_; }
  [[nodiscard]] const NamesByCapacity& by_capacity() const { return by_capacity_; }
  [[nodiscard]] WorkerState* find(PeerId id) const;
  /// Returns the worker with this id or the next higher one, wrapping around to the lowest. The set must not be empty.
  [[nodiscard]] WorkerState& at_or_after(PeerId id) const;
  /// Returns each worker's id in turn, so that searches begin at different workers. The set must not be empty.
  [[nodiscard]] PeerId next_start() { return start_ = at_or_after(PeerId{number(start_) + 1}).id; }
  /// Whether at least `wanted` workers would satisfy `needs` if they ran nothing else.
  [[nodiscard]] bool has_capable(const ResourceSet& needs, std::size_t wanted) const;
  [[nodiscard]] const LoadTotals& load_totals() const { return load_totals_; }
  [[nodiscard]] std::uint64_t total_memory() const { return total_memory_; }
  [[nodiscard]] std::uint64_t total_slots() const { return total_slots_; }
  [[nodiscard]] std::uint64_t slots_in_plans() const { return slots_in_plans_; }

  [[nodiscard]] std::size_t count(WorkerList list) const { return counts_[number(list)]; }
  /// Returns each worker of the list in turn, or null if the list is empty.
  template <WorkerList Which>
  WorkerState* next() {
    return std::get<List<WorkerState, On<Which>>>(lists_).rotate();
  }
  [[nodiscard]] const List<WorkerState, On<WorkerList::draining>>& draining() const {
    return std::get<List<WorkerState, On<WorkerList::draining>>>(lists_);
  }

  [[nodiscard]] static bool takes_roots(const WorkerState& worker) {
    return worker.is_usable() && worker.load.takes_roots;
  }
  [[nodiscard]] static bool is_in_plans(const WorkerState& worker) {
    return List<WorkerState, On<WorkerList::in_plans>>::linked(worker);
  }
  /// A draining worker is given nested tasks only when no usable worker is left.
  [[nodiscard]] bool takes_nested(const WorkerState& worker) const {
    return !worker.suspended && !worker.replacing && (!worker.draining || count(WorkerList::usable) == 0);
  }
  [[nodiscard]] bool takes(const WorkerState& worker, const Task& task) const {
    return task.level >= level::nested ? takes_nested(worker) : takes_roots(worker);
  }

 private:
  template <WorkerList Which>
  void set_listed(WorkerState& worker, bool listed);
  void classify(WorkerState& worker);
  void count_load(const WorkerLoad& before, const WorkerLoad& after);

  template <WorkerList... Which>
  using Lists = std::tuple<List<WorkerState, On<Which>>...>;
  Lists<WorkerList::usable, WorkerList::draining, WorkerList::idle, WorkerList::idle_for_nested, WorkerList::with_room,
        WorkerList::with_room_for_nested, WorkerList::stealable, WorkerList::stealable_nested, WorkerList::idle_gpu,
        WorkerList::gpu_queue, WorkerList::saturated, WorkerList::in_plans>
      lists_;
  std::array<std::size_t, std::tuple_size_v<decltype(lists_)>> counts_{};
  std::map<std::string, WorkerState*> by_name_;
  std::map<PeerId, WorkerState*> by_id_;
  NamesByCapacity by_capacity_;
  PeerId start_{};
  LoadTotals load_totals_;
  std::vector<WorkerState*> changed_;
  std::uint64_t total_memory_ = 0;
  std::uint64_t total_slots_ = 0;
  std::uint64_t slots_in_plans_ = 0;
};

}  // namespace weft::detail::scheduler
