#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <weft/detail/actor_instance.hpp>
#include <weft/detail/function.hpp>

namespace weft {
template <class T>
class Actor;
}

/// The functions that build, call, save and destroy the object of an actor.
namespace weft::detail {

/// The actor whose step or call the calling thread is running.
[[nodiscard]] WEFT_API ActorInstance& current_actor();

/// The caller gets a reference to the call's future. Throws Error for an empty handle.
[[nodiscard]] WEFT_API FutureState* call_actor(const Handle& actor, const Function& function, Writer& arguments);

template <class T, class... Ps>
concept BuildableFrom = std::is_constructible_v<T, Ps...> || requires(Ps&&... arguments) {
  T{std::forward<Ps>(arguments)...};
};

/// The task of an actor of class `T`, whose constructor is given `Ps`.
template <class T, class... Ps>
struct ActorLifetime : Signature<void, Ps...> {
  template <class... As>
  static constexpr bool accepts() {
    return Require<BuildableFrom<T, Ps...>, Refusal::actor_arguments, Types<T, Ps...>>::enforce() &&
           Signature<void, Ps...>::template accepts<As...>();
  }

  static bool invoke(const Target&, Reader& in, Writer& out) {
    ActorInstance& actor = current_actor();
    if (actor.step == ActorStep::build)
      return Signature<void, Ps...>::call([&](Ps&&... arguments) { actor.object = build(std::move(arguments)...); }, in,
                                          out);
    if constexpr (is_sendable<T>) {
      if (actor.step == ActorStep::restore) {
        actor.object = new T(read_new<T>(in));
        return false;
      }
      if (actor.step == ActorStep::save) {
        out.is_result = false;  // It is sent at once, so none of it may stay on the GPU.
        detail::write(out, *static_cast<const T*>(actor.object));
      }
    }
    std::default_delete<T>{}(static_cast<T*>(std::exchange(actor.object, nullptr)));
    return false;
  }

  static inline const Function* const registered =
      register_object(type_name<T>(), type_name<ActorLifetime>(), &invoke, nullptr, &ActorLifetime::template schema<>);

 private:
  static T* build(Ps&&... arguments) {
    if constexpr (std::is_constructible_v<T, Ps...>)
      return std::make_unique<T>(std::move(arguments)...).release();
    else
      return new T{std::move(arguments)...};
  }
};

/// A future among the arguments stands for its value, unless the constructor takes only the future itself.
template <class T, class... As>
using ActorLifetimeFor = std::conditional_t<BuildableFrom<T, deduced<As>...> || !BuildableFrom<T, std::decay_t<As>...>,
                                            ActorLifetime<T, deduced<As>...>, ActorLifetime<T, std::decay_t<As>...>>;

template <class T, class Member>
concept ActorMethod = requires(Member member) {
  requires std::is_base_of_v<typename decltype(member_traits(member))::Class, T>;
  requires !decltype(member_traits(member))::needs_rvalue;
};

/// A call of a member function on an actor of class `T`.
template <class T, class Member>
struct ActorCallSignature : RefusedSignature<CheckResult<Refusal::actor_method, Types<T, Member>>, UnknownResult> {};

template <class T, class Member>
requires ActorMethod<T, Member>
struct ActorCallSignature<T, Member> : decltype(member_traits(Member{}))::template WithObject<> {
  static bool invoke(const Target& target, Reader& in, Writer& out) {
    T& object = *static_cast<T*>(current_actor().object);
    const auto bound = [&object, member = target.as<Member>()]<class... As>(As&&... arguments) -> decltype(auto) {
      return (object.*member)(std::forward<As>(arguments)...);
    };
    return ActorCallSignature::call(bound, in, out);
  }

  static const Receiver* make_receiver() noexcept {
    return register_receiver({type_name<Member>(), type_name<Actor<T>>(), &invoke,
                              &ActorCallSignature::template layout<>, &ActorCallSignature::template schema<>});
  }
};

}  // namespace weft::detail
