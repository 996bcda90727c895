#include "scheduler/core/cache/task_keys.hpp"

#include <array>

#include "common/base/digest.hpp"
#include "common/base/hash.hpp"

namespace weft::detail::scheduler {
namespace {

Key as_key(Digest digest) { return {digest.high, digest.low}; }

// Keys are stored, so what goes into a key, and in which order, is part of the checkpoint's format.
Key chain(Key before, Key more) {
  const std::array words{before.high, before.low, more.high, more.low};
  return as_key(digest_of({reinterpret_cast<const char*>(words.data()), sizeof words}));
}

Key chain(Key before, const Bytes& bytes) { return chain(before, as_key(digest_of(bytes.view()))); }

}  // namespace

void TaskKeys::set_build(std::string_view build) { build_salt_ = hash_bytes(build); }

Key TaskKeys::key_of_function(FunctionId function) const {
  return {number(function), (number(function) & lambda_bit) != 0 ? build_salt_ : 0};
}

Key TaskKeys::key_of_call(FunctionId function, const Value& arguments, const TaskPolicyPtr& policy) const {
  Key key = chain(key_of_function(function), arguments.head);
  for (const Bytes& block : arguments.blocks) key = chain(key, block);
  return with_setup(key, policy);
}

// Gives the key that `key_of_call` would give for the whole arguments, without reading a shared part again.
Key TaskKeys::key_with_shared_parts(const Task& task) const {
  const SharedParts& parts = task.policy->shared_parts;
  Key key = key_of_function(task.function->id);
  key = parts.head_offsets.empty() ? chain(key, task.payload.head) : chain(key, as_key(parts.head_digest));

  const std::span<Task* const> shared_blocks = task.inputs().last(parts.block_indexes.size());
  std::size_t next_shared = 0;
  auto own = task.payload.blocks.begin();
  for (std::size_t index = 0;; ++index) {
    if (next_shared < shared_blocks.size() && parts.block_indexes[next_shared] == index)
      key = chain(key, keys_.at(shared_blocks[next_shared++]->id));
    else if (own != task.payload.blocks.end())
      key = chain(key, *own++);
    else
      return with_setup(key, task.policy);
  }
}

Key TaskKeys::with_setup(Key key, const TaskPolicyPtr& policy) const {
  if (!policy || policy->setup == TaskId::none) return key;
  // The arguments of a setup can change a result as much as the task's own arguments can.
  const SetupRegistry::Setup* setup = setups_.find(policy->setup);
  return chain(key, setup != nullptr ? setup->key : Key{0, number(policy->setup)});
}

void TaskKeys::add(const Task& task) {
  if (task.is_shared_part() && task.payload.blocks.size() == 1) {
    keys_.emplace(task.id, as_key(digest_of(task.payload.blocks[0].view())));
    return;
  }
  const bool has_parts = task.own_inputs().size() != task.input_count;
  Key key = has_parts ? key_with_shared_parts(task) : key_of_call(task.function->id, task.payload, task.policy);
  for (const Task* input : task.own_inputs()) key = chain(key, keys_.at(input->id));
  for (std::size_t i = task.input_count; i < task.dependencies.size(); ++i)
    key = chain(key, keys_.at(task.dependencies[i]->id));
  // Neither two actors nor two calls are interchangeable, in this run or another.
  if (task.is_actor() || task.is_actor_call()) key = chain(key, Key{task.policy->actor_salt, number(task.id)});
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
