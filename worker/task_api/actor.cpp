// How the code of an actor finds its object.

#include <weft/actor.hpp>

#include "worker/core/tasks/local_actor.hpp"
#include "worker/runtime/worker.hpp"

namespace weft::detail {

ActorInstance& current_actor() { return worker::Worker::current_task()->actor->instance; }

}  // namespace weft::detail
