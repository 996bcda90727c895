#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/digest.hpp"
#include "common/base/ids.hpp"
#include "common/base/time.hpp"

namespace weft::detail {

/// A task of up to this length is short: a trip through the scheduler would add a good part to its time.
inline constexpr Duration max_short_duration = std::chrono::milliseconds{4};

/// The resources that a task occupies on a worker, or those that a worker has.
struct ResourceSet {
  /// Resources are counted in millionths, so that taking and returning them is exact.
  static constexpr double resource_unit = 1e6;
  /// Larger amounts are cut down to this, so that sums cannot wrap.
  static constexpr std::uint64_t max_gpu_memory = std::uint64_t{1} << 50;

  std::uint32_t cpus = 1;  ///< Zero for `Client::run`, which takes no slot.
  std::uint32_t gpus = 0;
  std::uint64_t memory = 0;
  std::map<std::string, std::int64_t> resources{};
  /// The names of the workers that may run the task, sorted. Empty means any.
  std::vector<std::string> workers{};
  /// For a member of a gang, the gang's size: that many workers must each have these resources free at once.
  std::uint32_t gang = 0;
  /// A task that sets this shares its GPU. In a sum of reservations, such a task adds to this and not to `gpus`. In a
  /// capacity, zero means that the GPU's size is not known yet.
  std::uint64_t gpu_memory = 0;
  Duration duration{};  ///< The user's estimate of the task's time, or zero.
  /// The task is an actor, which keeps what it reserves for as long as it lives.
  bool is_actor = false;
  /// The slots that an actor keeps. Without the option `cpus` it keeps none.
  std::uint32_t actor_cpus = 0;
  /// The task may have crashed a worker, so it is kept off those with actors if there are others.
  bool avoids_actors = false;

  auto operator<=>(const ResourceSet&) const = default;  // NOLINT(modernize-use-nullptr): the 0 that <=> compares with.

  /// Whether the set has something that a task keeps while it waits, which is anything but a task's CPUs.
  [[nodiscard]] bool reserves() const { return gpus != 0 || memory != 0 || !resources.empty() || actor_cpus != 0; }
  /// Whether the set is just one slot on any worker, for a time that is short or not declared.
  [[nodiscard]] bool plain() const {
    return cpus == 1 && !reserves() && workers.empty() && gang == 0 && duration <= max_short_duration && !is_actor &&
           !avoids_actors;
  }
  [[nodiscard]] bool shares_gpu() const { return gpus != 0 && gpu_memory != 0; }
  /// What a task needs if it borrows its GPU.
  [[nodiscard]] ResourceSet without_gpu() const;
  /// The set with each amount rounded down by less than a fifth, so that similar sets become equal.
  [[nodiscard]] ResourceSet size_class() const;

  /// Whether these needs fit in `capacity`, of which `taken` is reserved.
  [[nodiscard]] bool fit(const ResourceSet& capacity, const ResourceSet& taken) const;
  [[nodiscard]] bool allow(const std::string& worker) const;
  void reserve(const ResourceSet& more);
  void unreserve(const ResourceSet& less);
  /// Converts and adds a user's amount. Throws Error if the name or amount makes no sense.
  void set_resource(const std::string& name, double amount);

  /// Such as "2 cpus, 1 gpu, licence=1".
  [[nodiscard]] std::string text() const;
  /// Why a task that asks for more than one GPU cannot run, as a sentence without its subject.
  [[nodiscard]] std::string too_many_gpus() const;
};

/// The parts that were taken out of a task's arguments, because other tasks have them too. They are the task's last
/// inputs: first those of the head, then the blocks.
struct SharedParts {
  std::vector<std::uint64_t> head_offsets{};   ///< Where each part of the head begins in the whole head, ascending.
  std::vector<std::uint32_t> block_indexes{};  ///< The place of each shared block among all blocks, ascending.
  Digest head_digest{};                        ///< Of the whole head, if parts of that are shared.

  [[nodiscard]] std::size_t size() const { return head_offsets.size() + block_indexes.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  bool operator==(const SharedParts&) const = default;
};

inline constexpr std::size_t max_label_size = 1000;

/// A task's part in an actor.
enum class ActorRole : std::uint8_t {
  none,
  call,     ///< The task calls the actor that is the last of its `futures`.
  fixed,    ///< The task is an actor whose class is no value, so it cannot move.
  movable,  ///< The task is an actor that moves when its worker drains.
  saved,    ///< The same, once it has moved. Its arguments are the encoded object.
};

/// How a task is to be scheduled: the user's `TaskOptions` with the defaults filled in.
struct TaskPolicy {
  std::uint32_t retries = 0;
  std::int32_t priority = 0;
  Duration timeout{};  ///< Zero means no timeout.
  bool durable = false;
  ResourceSet needs{};
  std::uint64_t gang_number = 0;  ///< Tells the gangs of one submitter apart.
  TaskId setup{};                 ///< The last `Client::setup` call that must have run on the task's worker.
  bool is_setup = false;          ///< The task is itself a setup, and `setup` is its client's previous one.
  /// The task is scattered data that stands for a part of the arguments of other tasks.
  bool is_shared_part = false;
  SharedParts shared_parts{};
  std::string label{};  ///< The user's name for the task.
  ActorRole actor_role = ActorRole::none;
  /// For an actor: a random number. It keeps the results that depend on the actor out of other runs' checkpoint keys.
  std::uint64_t actor_salt = 0;
};

/// Null stands for the defaults, so that most tasks carry nothing.
using TaskPolicyPtr = std::shared_ptr<const TaskPolicy>;

[[nodiscard]] const TaskPolicy& default_policy();
[[nodiscard]] inline const TaskPolicy& policy_of(const TaskPolicyPtr& policy) {
  return policy ? *policy : default_policy();
}

[[nodiscard]] inline bool is_actor(const TaskPolicyPtr& policy) { return policy && policy->needs.is_actor; }
[[nodiscard]] inline bool is_actor_call(const TaskPolicyPtr& policy) {
  return policy && policy->actor_role == ActorRole::call;
}
/// The policy with which a call of an actor is submitted. Its worker adds the options of the actor.
[[nodiscard]] const TaskPolicyPtr& actor_call_policy();

/// The policy with other shared parts, or the policy itself if it has these.
[[nodiscard]] TaskPolicyPtr with_shared_parts(const TaskPolicyPtr& policy, SharedParts parts);

/// Adds a setup to task policies. It caches its last result, so that a series of tasks share one policy object.
class SetupPolicyCache {
 public:
  [[nodiscard]] TaskPolicyPtr with_setup(TaskPolicyPtr policy, TaskId setup);

 private:
  TaskPolicyPtr given_;
  TaskPolicyPtr made_;
};

}  // namespace weft::detail
