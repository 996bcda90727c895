#pragma once

#include <cstdint>

#include <weft/detail/actor_instance.hpp>

#include "common/containers/list.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// An actor on this worker. It takes *turns*, one at a time: its first step, each of its calls, and its last step.
/// ActorHost owns it. Its link is for the list of actors that have a turn, or that of those which are due one.
struct LocalActor : Link<> {
  enum class Ending : std::uint8_t { none, save, destroy };

  LocalTask* task = nullptr;  ///< The actor's own task, which runs the first step and the last.
  ActorInstance instance{};   ///< Only the thread that runs the present turn uses it, without the lock.
  std::uint32_t cpus = 1;     ///< How many threads the actor's code is meant to use.
  bool is_built = false;
  Ending ending = Ending::none;
  List<LocalTask> mailbox{};   ///< The calls that wait for their turn, in order.
  LocalTask* turn = nullptr;   ///< The task whose turn it is, from its admission until its code has returned.
  TaskPolicyPtr given_policy;  ///< That of the latest call, and what it became with the actor's options.
  TaskPolicyPtr call_policy;
};

}  // namespace weft::detail::worker
