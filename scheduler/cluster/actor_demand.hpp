#pragma once

#include <cstdint>

#include "scheduler/core/records/peer.hpp"

/// What actors ask of the Slurm jobs. They stay assigned while they do nothing, so they cannot be counted as tasks are.
namespace weft::detail::scheduler {

/// Whether the actor would be lost with its job: its class is no weft value, or it names the workers that may have it.
[[nodiscard]] bool is_immovable(const Task& actor);
[[nodiscard]] bool has_immovable_actor(const WorkerState& worker);

/// The slots of as many workers of this capacity as `count` actors with these needs fill. Actors that reserve nothing
/// all fit one worker, and ask for one slot.
[[nodiscard]] std::uint64_t slots_for_actors(const ResourceSet& needs, std::uint64_t count,
                                             const ResourceSet& capacity);

/// What the actors of one worker need.
struct ActorUse {
  /// The share of the worker that they reserve, in slots.
  std::uint64_t reserved_slots = 0;
  /// The worker has nothing but actors, and none is being called, built or destroyed.
  bool is_at_rest = false;
};

[[nodiscard]] ActorUse actor_use(const WorkerState& worker);

}  // namespace weft::detail::scheduler
