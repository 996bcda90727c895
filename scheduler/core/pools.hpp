#pragma once

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/containers/ready_queue.hpp"
#include "scheduler/core/workforce.hpp"

namespace weft::detail {

/// The workers that are worth asking to take a pool's tasks: all that have what it needs, but for those that have
/// refused and not changed since. They are found as they are drawn, so a new pool costs no search of the cluster.
class Shortlist {
 public:
  /// Forgets the refusals.
  void reopen() { *this = {}; }
  [[nodiscard]] bool is_new() const { return asked_ == 0; }
  void add(const Peer& worker);
  void note_refusal(const Task& task);
  /// Whether a worker that has refused might take this one.
  [[nodiscard]] bool outranks_refused(const Task& task) const;
  /// Takes up to `most` off the list.
  [[nodiscard]] std::vector<Peer*> draw(std::size_t most, const ResourceSet& needs, Workforce& workforce);

 private:
  [[nodiscard]] Peer* next_unasked(const ResourceSet& needs, Workforce& workforce);

  std::deque<PeerId> line_;
  absl::flat_hash_set<PeerId> in_line_;
  std::optional<PeerId> first_asked_;
  std::uint64_t asked_ = 0;  // Names or, from the first on and round the end, ids.
  std::optional<std::int32_t> lowest_refused_;
  bool root_was_refused_ = false;
};

/// Ready tasks with the same needs.
struct Pool {
  /// No worker that is here could ever take them.
  struct Famine {
    Duration length{};
    bool warned = false;
    std::string verdict{};  ///< Why they are being failed, if they are.
  };

  const ResourceSet* needs = nullptr;
  ReadyQueue<Task> ready;
  Shortlist shortlist;
  std::optional<Famine> famine;
  bool held_back = false;  ///< Its first task would only add to the results that wait to be read.
  bool due = false;
};

/// All ready tasks. It knows which pools a change concerns, so that a pass looks at no others.
class Pools {
 public:
  Pools() { plain_.needs = &all_.begin()->first; }

  [[nodiscard]] Pool& plain() { return plain_; }
  [[nodiscard]] const Pool& plain() const { return plain_; }
  [[nodiscard]] std::map<ResourceSet, Pool>& all() { return all_; }
  [[nodiscard]] const std::map<ResourceSet, Pool>& all() const { return all_; }

  void push(Task& task);
  void erase(Task& task);

  // The plain pool is looked at in every pass, and these leave it out.
  void mark_due(Pool& pool);
  /// Every worker is to be asked again.
  void reopen(Pool& pool);
  void reopen_all();
  void note_change(const Peer& worker);
  void drop_empty();
  /// Those that are due and have tasks, in the order of their first tasks. They last until the next call.
  [[nodiscard]] std::vector<Pool*> take_due();

 private:
  void remove(Pool& pool);

  std::map<ResourceSet, Pool> all_;
  Pool& plain_ = all_[ResourceSet{}];
  std::vector<Pool*> for_anyone_;
  std::multimap<std::string_view, Pool*> for_named_;
  std::vector<Pool*> due_;
};

}  // namespace weft::detail
