#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "scheduler/core/peers/setup_registry.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Computes and keeps the checkpoint key of each task. With a checkpoint every task has a key, because any task may
/// become an input of a durable task. Without a checkpoint the table stays empty.
class TaskKeys {
 public:
  TaskKeys(const CoreSettings& settings, const SetupRegistry& setups) : settings_{settings}, setups_{setups} {}

  /// Salts the keys of lambdas, which have no name that stays the same in another build.
  void set_build(std::string_view build);
  /// Returns the key of a call that has no dependencies.
  [[nodiscard]] Key key_of_call(FunctionId function, const Value& arguments, const TaskPolicyPtr& policy) const;

  void add(const Task& task);
  /// Gives each member of a gang a key that depends on the arguments of all members, as the member's result does.
  void combine(const std::vector<Task*>& members);
  void remove(const Task& task) {
    if (settings_.checkpointing) keys_.erase(task.id);
  }

  [[nodiscard]] Key at(TaskId id) const { return keys_.at(id); }
  [[nodiscard]] std::size_t size() const { return keys_.size(); }

 private:
  [[nodiscard]] Key key_of_function(FunctionId function) const;
  [[nodiscard]] Key with_setup(Key key, const TaskPolicyPtr& policy) const;
  [[nodiscard]] Key key_with_shared_parts(const Task& task) const;

  const CoreSettings& settings_;
  const SetupRegistry& setups_;

  std::uint64_t build_salt_ = 0;
  absl::flat_hash_map<TaskId, Key> keys_;
};

}  // namespace weft::detail::scheduler
