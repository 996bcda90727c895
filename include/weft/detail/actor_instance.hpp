#pragma once

#include <cstdint>

namespace weft::detail {

/// An actor is one task, whose function is run for its first step and again for its last.
enum class ActorStep : std::uint8_t {
  build,    ///< Constructs the object from the task's arguments.
  restore,  ///< Decodes the object that another worker has saved.
  save,     ///< Encodes the object, and destroys it.
  destroy,
};

/// What a worker keeps for the code of one actor.
struct ActorInstance {
  ActorStep step = ActorStep::build;
  void* object = nullptr;
};

}  // namespace weft::detail
