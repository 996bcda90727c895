#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/ids.hpp"
#include "common/base/time.hpp"

namespace weft::detail {

/// What a task takes while it is on a worker, or what a worker has.
struct ResourceSet {
  /// Resources are counted in millionths, so that taking and returning them is exact.
  static constexpr double resource_unit = 1e6;

  std::uint32_t cpus = 1;  ///< Zero for `Client::run`, which takes no slot.
  std::uint32_t gpus = 0;
  std::uint64_t memory = 0;
  std::map<std::string, std::int64_t> resources{};
  std::vector<std::string> workers{};  ///< Sorted. Empty means any.
  std::uint32_t gang = 0;  ///< For a member of a gang, its size: so many workers must have all this at once.

  auto operator<=>(const ResourceSet&) const = default;  // NOLINT(modernize-use-nullptr): the 0 that <=> compares with.

  /// Whether it takes something that a waiting task does not give back.
  [[nodiscard]] bool reserves() const { return gpus != 0 || memory != 0 || !resources.empty(); }
  /// One slot anywhere.
  [[nodiscard]] bool plain() const { return cpus == 1 && !reserves() && workers.empty() && gang == 0; }

  /// Whether these needs fit in `capacity`, of which `taken` is reserved.
  [[nodiscard]] bool fit(const ResourceSet& capacity, const ResourceSet& taken) const;
  [[nodiscard]] bool allow(const std::string& worker) const;
  void reserve(const ResourceSet& more);
  void unreserve(const ResourceSet& less);
  /// Converts and adds a user's amount. Throws Error if the name or amount makes no sense.
  void set_resource(const std::string& name, double amount);

  /// "2 cpus, 1 gpu, licence=1".
  [[nodiscard]] std::string text() const;
  /// Why a task that asks for more than one GPU cannot run, as a sentence without its subject.
  [[nodiscard]] std::string too_many_gpus() const;
};

/// A task's options with their defaults filled in.
struct TaskPolicy {
  std::uint32_t retries = 0;
  std::int32_t priority = 0;
  Duration timeout{};  ///< Zero means none.
  bool durable = false;
  ResourceSet needs{};
  std::uint64_t gang_number = 0;  ///< Tells the gangs of one submitter apart.
  TaskId setup{};                 ///< The last of the setups that must have run on its worker.
  bool is_setup = false;          ///< It is a setup itself, and `setup` is its client's previous one.
};

/// Null stands for the defaults, so that most tasks carry nothing.
using TaskPolicyPtr = std::shared_ptr<const TaskPolicy>;

[[nodiscard]] const TaskPolicy& default_policy();
[[nodiscard]] inline const TaskPolicy& policy_of(const TaskPolicyPtr& policy) {
  return policy ? *policy : default_policy();
}

/// Adds a setup to tasks' rules. It remembers its last answer, so that a series of tasks share one copy.
class SetupPolicyCache {
 public:
  [[nodiscard]] TaskPolicyPtr with_setup(TaskPolicyPtr policy, TaskId setup);

 private:
  TaskPolicyPtr given_;
  TaskPolicyPtr made_;
};

}  // namespace weft::detail
