#pragma once

#include <weft/detail/registration.hpp>

/// Finds the signature and the registered function for each kind of thing that can be submitted.
namespace weft::detail {

/// What the type of a pointer to a member function says.
template <bool is_const_member, bool needs_rvalue_object, class C, class R, class... Ps>
struct MemberTraits {
  using Class = C;
  using Result = R;
  static constexpr bool is_const = is_const_member;
  static constexpr bool needs_rvalue = needs_rvalue_object;
  static constexpr std::size_t arity = sizeof...(Ps);
  template <class... Object>
  using WithObject = Signature<R, Object..., Ps...>;
};
template <class C, class R, class... Ps>
MemberTraits<false, false, C, R, Ps...> member_traits(R (C::*)(Ps...));
template <class C, class R, class... Ps>
MemberTraits<false, false, C, R, Ps...> member_traits(R (C::*)(Ps...) &);
template <class C, class R, class... Ps>
MemberTraits<false, true, C, R, Ps...> member_traits(R (C::*)(Ps...) &&);
template <class C, class R, class... Ps>
MemberTraits<true, false, C, R, Ps...> member_traits(R (C::*)(Ps...) const);
template <class C, class R, class... Ps>
MemberTraits<true, false, C, R, Ps...> member_traits(R (C::*)(Ps...) const&);
template <class C, class R, class... Ps>
MemberTraits<true, true, C, R, Ps...> member_traits(R (C::*)(Ps...) const&&);

template <class T>
concept SmartPointer = is_instance<T, std::shared_ptr> || is_instance<T, std::unique_ptr>;

/// The type in which the object of a member function of `C` is sent. It is that of the argument wherever that derives
/// from `C`, so that the object keeps its members and its virtual functions.
template <class C, class First = C, class... Others>
auto object_for() {
  using Given = resolved<First>;
  if constexpr (SmartPointer<Given>)
    return std::type_identity<std::conditional_t<std::is_base_of_v<C, typename Given::element_type>, Given, C>>{};
  else if constexpr (requires { requires std::is_base_of_v<C, typename Given::type>; })  // From std::ref.
    return std::type_identity<
        std::conditional_t<std::is_base_of_v<C, Given>, Given, std::decay_t<typename Given::type>>>{};
  else
    return std::type_identity<std::conditional_t<std::is_base_of_v<C, Given> || std::is_pointer_v<Given>, Given, C>>{};
}

template <class Member, class Object, class Traits = decltype(member_traits(Member{}))>
struct MemberSignature : Traits::template WithObject<std::conditional_t<Traits::is_const, const Object&, Object&&>> {
  static bool invoke(const Target& target, Reader& in, Writer& out) {
    const auto bound = [member = target.as<Member>()]<class... As>(auto&& object, As&&... arguments) -> decltype(auto) {
      if constexpr (Traits::needs_rvalue)
        return (std::move(dereferenced(object)).*member)(std::forward<As>(arguments)...);
      else
        return (dereferenced(object).*member)(std::forward<As>(arguments)...);
    };
    return MemberSignature::call(bound, in, out);
  }

  static const Receiver* make_receiver() noexcept {
    const std::string_view object = std::is_same_v<Object, typename Traits::Class> ? "" : type_name<Object>();
    return register_receiver({type_name<Member>(), object, &invoke, &MemberSignature::template layout<>,
                              &MemberSignature::template schema<>});
  }

 private:
  template <class T>
  static auto& dereferenced(T& object) {
    if constexpr (SmartPointer<Object>) {
      if (!object) refuse("the object of a member function is a null pointer.");
      return *object;
    } else {
      return object;
    }
  }
};

/// Submitting a member function instantiates this, which registers the receiver before `main`, in every process.
template <class S>
inline const Receiver* const receiver_for = S::make_receiver();

/// What a task with an `auto` parameter receives for an argument.
template <class A>
struct Deduced : Resolved<A> {};
template <class T>
struct Deduced<std::vector<Future<T>>> : Resolved<std::vector<T>> {};
template <>
struct Deduced<const char*> : Resolved<std::string> {};
template <class T, std::size_t extent>
struct Deduced<std::span<T, extent>> : Resolved<std::span<const T, extent>> {};
template <class A>
using deduced = typename Deduced<std::decay_t<A>>::type;

/// A function object whose members travel with each call.
template <class F>
concept HasState = std::is_class_v<F> && !std::is_empty_v<F>;

template <class F>
constexpr bool is_lambda() {
  // GCC and nvcc, then Clang. The lambda may also be among the template arguments of another class.
  constexpr std::string_view name = type_name<F>();
  return name.starts_with("(lambda") || name.starts_with("lambda ") || name.starts_with("<lambda") ||
         name.find("::<lambda") != name.npos || name.ends_with("(lambda)");
}

/// The result of what cannot be called at all. It converts to anything, so that using it gives no more errors.
using UnknownResult = AnyValue<>;

template <class F, class... As>
auto object_signature() {
  constexpr bool invocable = [] {
    if constexpr (requires { member_traits(&F::operator()); })
      // Its default arguments, and parameters of types that cannot be sent, are left to the compiler.
      return !decltype(decltype(member_traits(
                 &F::operator()))::template WithObject<>::template check_call<As...>())::passed &&
             std::is_invocable_v<F&, deduced<As>...>;
    else
      return std::is_invocable_v<F&, deduced<As>...>;
  }();
  if constexpr (invocable)
    return Signature<std::invoke_result_t<F&, deduced<As>...>, deduced<As>...>{};  // NOLINT(*-branch-clone)
  else if constexpr (requires { member_traits(&F::operator()); })
    return typename decltype(member_traits(&F::operator()))::template WithObject<>{};
  else
    return RefusedSignature<CheckResult<Refusal::not_callable, Types<F, deduced<As>...>>, UnknownResult>{};
}

template <class F, class... As>
auto deduce_signature() {
  if constexpr (requires(F f) { member_traits(f); }) {
    using Class = typename decltype(member_traits(F{}))::Class;
    return MemberSignature<F, typename decltype(object_for<Class, As...>())::type>{};
  } else if constexpr (requires(F f) {
                         requires !HasState<F>;
                         signature_of(+f);
                       }) {
    return decltype(signature_of(+std::declval<F>())){};
  } else if constexpr (!std::is_class_v<F>) {
    return RefusedSignature<CheckResult<Refusal::not_a_task, F>, UnknownResult>{};
  } else if constexpr (is_sendable<F> || (std::is_empty_v<F> && DefaultConstructible<F>)) {
    return object_signature<F, As...>();
  } else {
    using Returned = typename decltype(object_signature<F, As...>())::Result;
    if constexpr (is_lambda<F>() && !std::is_aggregate_v<F>)
      return RefusedSignature<CheckResult<Refusal::captures, F>, Returned>{};
    else if constexpr (name_starts_with<F>("std::"))  // Such as std::function, or what std::bind gives.
      return RefusedSignature<CheckResult<Refusal::not_a_task, F>, Returned>{};
    else
      return RefusedSignature<ValueCheck<F>, Returned>{};
  }
}
template <class F, class... As>
using SignatureFor = decltype(deduce_signature<std::decay_t<F>, As...>());

/// Submitting a lambda or a function object instantiates this, which registers it before `main`, in every process.
template <class F, class S>
struct FunctionObject {
  static bool invoke(const Target&, Reader& in, Writer& out) {
    F function = [&] {
      if constexpr (HasState<F>)
        return read_new<F>(in);
      else
        return F{};
    }();
    if constexpr (needs_rvalue())
      return S::call(
          [&]<class... As>(As&&... as) -> decltype(auto) { return std::move(function)(std::forward<As>(as)...); }, in,
          out);
    else
      return S::call(function, in, out);
  }
  static constexpr bool needs_rvalue() {
    return requires { requires decltype(member_traits(&F::operator()))::needs_rvalue; };
  }
  static std::string layout() { return S::template layout<F>(); }
  static constexpr LayoutMaker layout_maker() {
    if constexpr (is_lambda<F>())
      return nullptr;
    else
      return &layout;
  }
  static Schema schema() {
    if constexpr (HasState<F>)
      return S::template schema<F>();
    else
      return S::template schema<>();
  }
  static inline const Function* const registered =
      register_object(type_name<F>(), type_name<S>(), &invoke, layout_maker(), &schema);
};

/// Writes what a call needs besides its arguments. It comes before them.
template <class F>
void write_callee(Writer& out, const F& function) {
  if constexpr (HasState<F>) {
    detail::write(out, detail::unsliced(function));
    if (out.wrote_opaque) out.restart_tail();
  }
}

template <class S, class F>
[[nodiscard]] const Function& function_for(const F& function) {
  if constexpr (std::is_member_function_pointer_v<F>) {
    return find_member(Target::of(function), receiver_for<S>);
  } else if constexpr (std::is_pointer_v<F>) {
    constexpr std::string_view type = type_name<F>();
    return find_function(Target::of(function), type);
  } else {
    return *FunctionObject<F, S>::registered;
  }
}

}  // namespace weft::detail
