// The function behind `Actor::call`.

#include <weft/actor.hpp>
#include <weft/error.hpp>

#include "client/session/session.hpp"
#include "common/base/never_destroyed.hpp"

namespace weft::detail {
namespace {

struct CallOptions : SubmitOptions {
  CallOptions() : SubmitOptions{{}, actor_call_policy()} {}
};

}  // namespace

FutureState* call_actor(const Handle& actor, const Function& function, Writer& arguments) {
  if (actor.get() == nullptr)
    throw Error{"this Actor is empty. Assign it the result of client.actor before you call it."};
  Session& session = *actor.get()->session;
  arguments.futures.push_back(actor);
  session.note_use_of_actors();
  return session.submit(&function, arguments, &never_destroyed<CallOptions>());
}

}  // namespace weft::detail
