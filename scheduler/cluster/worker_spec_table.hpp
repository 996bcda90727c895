#pragma once

#include <wire.pb.h>

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/cluster/member.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

/// Throws ProtocolError if the spec's name or number of slots is out of range.
void validate_spec(const wire::WorkerSpec& spec);

/// The workers that connected supervisors have declared, by name, whether or not their processes are running. A spec
/// is *vacant* while no worker of its name has joined, and *enabled* while its supervisor is expected to start one.
/// The table tells SchedulerCore to expect a worker for each spec that is both.
class WorkerSpecTable {
 public:
  explicit WorkerSpecTable(SchedulerCore& core) : core_{core} {}

  void add(const wire::WorkerSpec& spec, MemberId supervisor);
  void remove(const std::string& name);
  void set_enabled(const std::string& name, bool enabled);
  /// Disables a spec whose supervisor has given up restarting the worker.
  void mark_failed(const std::string& name);
  /// Call it after a worker of this name has joined or left. The name need not be in the table.
  void refresh(const std::string& name);
  /// Returns whether any of the methods above has been called since the last call of this one.
  [[nodiscard]] bool take_changed() { return std::exchange(changed_, false); }

  [[nodiscard]] bool contains(const std::string& name) const { return entries_.contains(name); }
  [[nodiscard]] bool belongs_to(const std::string& name, MemberId supervisor) const;
  [[nodiscard]] bool is_vacant(const std::string& name) const { return vacant_.contains(name); }
  /// The names of up to `max_count` specs that are vacant and enabled.
  [[nodiscard]] std::vector<std::string> starting(std::size_t max_count) const;
  /// Whether there are specs, and each of them has failed and is disabled.
  [[nodiscard]] bool all_failed() const;

  void check_invariants() const;

 private:
  struct Entry {
    ResourceSet capacity;
    MemberId supervisor = 0;
    bool enabled = true;
    bool has_failed = false;  // Stays set when the next run enables the spec again.
  };

  SchedulerCore& core_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> vacant_;
  bool changed_ = false;
};

}  // namespace weft::detail::scheduler
