#pragma once

#include <utility>

#include <weft/client.hpp>
#include <weft/detail/actor.hpp>

namespace weft {

/// A handle to an object that lives on a worker; see `Client::actor`. Copies share the object, and any thread may use
/// them. A handle can be an argument of a task, or lie inside any value. The object is destroyed once the last copy
/// anywhere is dropped and all calls have run.
template <class T>
class Actor {
 public:
  using IsWeftValue = void;  // Internal: not part of the API.

  /// An empty handle. It can be assigned to, compared and sent; calling it throws Error.
  Actor() = default;

  /// Runs a member function of the object, which is registered with WEFT_TASK, and returns a future at once. Arguments
  /// and results are as for `Client::submit`.
  ///
  /// Calls run one at a time, each caller's in the order in which it made them, and at most once. A call runs even if
  /// its future is dropped. If the object is lost with its process, its calls give ActorLost.
  ///
  ///     weft::Future<int> total = counter.call(&Counter::add, 1);
  template <class Member, class... As>
  auto call(Member member, As&&... arguments) const {
    using Signature = detail::ActorCallSignature<T, Member>;
    detail::FutureState* state = nullptr;
    if constexpr (Signature::template accepts<As...>()) {
      detail::Writer out;
      Signature::write_all(out, std::forward<As>(arguments)...);
      state = detail::call_actor(detail::Access::handle(lifetime_),
                                 detail::find_member(detail::Target::of(member), detail::receiver_for<Signature>), out);
    }
    return detail::Access::future<Future<typename Signature::Result>>(state);
  }

  /// False for an empty handle.
  [[nodiscard]] bool valid() const { return lifetime_.valid(); }

  /// True for handles of the same object.
  friend bool operator==(const Actor& a, const Actor& b) { return a.lifetime_ == b.lifetime_; }

 private:
  friend Client;
  friend detail::Access;

  explicit Actor(detail::FutureState* state) : lifetime_{detail::Access::future<Future<void>>(state)} {}
  void encode(detail::Writer& out) const { detail::Access::put(out, lifetime_); }
  void decode(detail::Reader& in) { detail::Access::get(in, lifetime_); }

  Future<void> lifetime_;  // Of the task that builds the object, and ends by destroying it.
};

template <class T, class... As>
Actor<T> Client::actor(As&&... arguments) const {
  using Lifetime = detail::ActorLifetimeFor<T, As...>;
  detail::FutureState* state = nullptr;
  if constexpr (Lifetime::template accepts<As...>()) {
    detail::Writer out;
    Lifetime::write_all(out, std::forward<As>(arguments)...);
    state = for_actor(detail::is_sendable<T>).start(*Lifetime::registered, out);
  }
  return Actor<T>{state};
}

}  // namespace weft
