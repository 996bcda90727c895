#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "scheduler/core/peer.hpp"

namespace weft::detail {

/// The workers, sorted by what they can take and what they can spare.
class Workforce {
 public:
  /// Sums over the workers' loads.
  struct Busyness {
    std::uint64_t unstarted = 0;
    std::uint64_t running = 0;
    std::uint64_t seceded = 0;
  };
  using Kinds = std::map<ResourceSet, std::set<std::string_view>>;

  void add(Peer& worker);
  void remove(Peer& worker);
  /// Call it after changing anything that decides which rosters the worker is on.
  void update(Peer& worker);
  void set_load(Peer& worker, const WorkerLoad& load);

  [[nodiscard]] const std::map<std::string, Peer*>& by_name() const { return by_name_; }
  /// Their names, by their capacity.
  [[nodiscard]] const Kinds& kinds() const { return kinds_; }
  [[nodiscard]] Peer* find(PeerId id) const;
  /// Round the end if need be. There must be a worker.
  [[nodiscard]] Peer& at_or_after(PeerId id) const;
  /// Each in turn, so that searches do not all begin with the same. There must be a worker.
  [[nodiscard]] PeerId next_start() { return start_ = at_or_after(PeerId{number(start_) + 1}).id; }
  /// Whether this many would have what is needed, if they were doing nothing.
  [[nodiscard]] bool has_able(const ResourceSet& needs, std::size_t wanted) const;
  [[nodiscard]] const List<Peer, On<Roster::leaving>>& leaving() const {
    return std::get<List<Peer, On<Roster::leaving>>>(rosters_);
  }
  [[nodiscard]] const Busyness& busyness() const { return busyness_; }
  [[nodiscard]] std::uint64_t memory() const { return memory_; }
  [[nodiscard]] std::uint64_t slots() const { return slots_; }
  [[nodiscard]] std::size_t count(Roster roster) const { return counts_[number(roster)]; }
  /// Each in turn, or null.
  template <Roster Which>
  Peer* next() {
    return std::get<List<Peer, On<Which>>>(rosters_).rotate();
  }

  [[nodiscard]] static bool takes_roots(const Peer& worker) {
    return !worker.suspended && !worker.draining && worker.load.takes_roots;
  }
  /// A draining worker is given nested tasks only when no other is left.
  [[nodiscard]] bool takes_nested(const Peer& worker) const {
    return !worker.suspended && (!worker.draining || count(Roster::usable) == 0);
  }
  [[nodiscard]] bool takes(const Peer& worker, const Task& task) const {
    return task.level >= level::nested ? takes_nested(worker) : takes_roots(worker);
  }

  /// Those that were updated since the last call.
  [[nodiscard]] std::vector<Peer*> take_changed();

 private:
  template <Roster Which>
  void enrol(Peer& worker, bool member);
  void sort(Peer& worker);
  void count_load(const WorkerLoad& before, const WorkerLoad& after);

  template <Roster... Which>
  using Lists = std::tuple<List<Peer, On<Which>>...>;
  Lists<Roster::usable, Roster::leaving, Roster::idle, Roster::idle_for_nested, Roster::roomy, Roster::roomy_for_nested,
        Roster::spare, Roster::spare_nested, Roster::idle_gpu, Roster::waiting_for_gpu>
      rosters_;
  std::array<std::size_t, std::tuple_size_v<decltype(rosters_)>> counts_{};
  std::map<std::string, Peer*> by_name_;
  std::map<PeerId, Peer*> by_id_;
  Kinds kinds_;
  PeerId start_{};
  Busyness busyness_;
  std::vector<Peer*> changed_;
  std::uint64_t memory_ = 0;
  std::uint64_t slots_ = 0;
};

}  // namespace weft::detail
