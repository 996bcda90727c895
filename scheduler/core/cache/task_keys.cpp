#include "scheduler/core/cache/task_keys.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "common/base/hash.hpp"

namespace weft::detail::scheduler {
namespace {

// Keys are stored, so what goes into a key, and in which order, is part of the checkpoint's format.
Key chain(Key before, Key more) {
  const std::array words{before.high, before.low, more.high, more.low};
  const XXH128_hash_t hash = XXH3_128bits(words.data(), sizeof words);
  return {hash.high64, hash.low64};
}

Key chain(Key before, const Bytes& bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return chain(before, {hash.high64, hash.low64});
}

}  // namespace

void TaskKeys::set_build(std::string_view build) { build_salt_ = hash_bytes(build); }

Key TaskKeys::key_of_call(FunctionId function, const Value& arguments, const TaskPolicyPtr& policy) const {
  Key key = chain({number(function), (number(function) & lambda_bit) != 0 ? build_salt_ : 0}, arguments.head);
  for (const Bytes& block : arguments.blocks) key = chain(key, block);
  if (!policy || policy->setup == TaskId::none) return key;
  // The arguments of a setup can change a result as much as the task's own arguments can.
  const SetupRegistry::Setup* setup = setups_.find(policy->setup);
  return chain(key, setup != nullptr ? setup->key : Key{0, number(policy->setup)});
}

void TaskKeys::add(const Task& task) {
  Key key = key_of_call(task.function->id, task.payload, task.policy);
  for (const Task* dependency : task.dependencies) key = chain(key, keys_.at(dependency->id));
  keys_.emplace(task.id, key);
}

void TaskKeys::combine(const std::vector<Task*>& members) {
  if (!settings_.checkpointing) return;
  Key all;
  for (const Task* member : members) all = chain(all, keys_.at(member->id));
  std::uint64_t rank = 0;
  for (const Task* member : members) keys_.at(member->id) = chain(all, Key{0, rank++});
}

}  // namespace weft::detail::scheduler
