#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/detail/layout.hpp>
#include <weft/detail/uncopied.hpp>
#include <weft/future.hpp>

/// Turns a call into a registered function and bytes, and back.
namespace weft::detail {

/// A function that can run as a task.
struct Function;

using AnyFunction = void (*)();
/// Reads the arguments, calls, and writes the result. True if that is a future, which stands for the real one.
using Invoker = bool (*)(AnyFunction target, Reader& in, Writer& out);

struct Registration {
  AnyFunction target;
  Invoker invoke;
  const char* name;
  bool name_is_chosen;
  const char* place;
  std::string (*result_layout)();
};
WEFT_API const Function* register_function(const Registration& registration) noexcept;
/// `signature` is the __PRETTY_FUNCTION__ of a template on the lambda's type.
WEFT_API const Function* register_lambda(Invoker invoke, const char* signature) noexcept;
/// Throws Error if it is not registered.
[[nodiscard]] WEFT_API const Function& find_function(AnyFunction target);

template <class T>
struct Resolved {
  using type = T;
};
template <class T>
struct Resolved<Future<T>> {
  using type = T;
};
/// T without references, and without the Future around it.
template <class T>
using resolved = typename Resolved<std::decay_t<T>>::type;

template <class P>
struct FuturesFor {
  using type = void;
};
template <class T>
struct FuturesFor<std::vector<T>> {
  using type = std::vector<Future<T>>;
};

template <class A, class P>
concept StandsFor = std::is_same_v<std::remove_cvref_t<A>, Future<P>>;
template <class A, class P>
concept EachStandsFor = std::is_same_v < std::remove_cvref_t<A>,
typename FuturesFor<P>::type > ;
template <class A, class P>
concept Passes =
    std::is_same_v<std::remove_cvref_t<A>, P> || StandsFor<A, P> || EachStandsFor<A, P> || std::is_convertible_v<A, P>;

enum class Passed : std::uint8_t { value, input, inputs };

template <class P, class A>
void write_argument(Writer& out, A&& argument) {
  if constexpr (StandsFor<A, P>) {
    out(Passed::input);
    out.inputs.push_back(Access::handle(argument));
  } else if constexpr (EachStandsFor<A, P>) {
    out(Passed::inputs);
    out.count(argument.size());
    for (const auto& future : argument) out.inputs.push_back(Access::handle(future));
  } else if constexpr (std::is_same_v<std::remove_cvref_t<A>, P>) {
    out.consuming = !std::is_lvalue_reference_v<A>;
    out(Passed::value);
    write_taking(out, std::forward<A>(argument));
  } else {
    out.consuming = true;
    out(Passed::value, static_cast<P>(std::forward<A>(argument)));
  }
}

template <class Declared, class P>
void read_argument(Reader& in, P& parameter) {
  in.read_only = std::is_lvalue_reference_v<Declared>;  // Only const ones are accepted.
  const auto passed = read_new<Passed>(in);
  if (passed == Passed::value) return read(in, parameter);
  if constexpr (!std::is_void_v<typename FuturesFor<std::decay_t<Declared>>::type>) {
    if (passed == Passed::inputs) {
      for (std::uint64_t left = in.count(); left > 0; --left) {
        parameter.push_back(decode<typename P::value_type>(input_value(in.input()), in.read_only));
      }
      return;
    }
  }
  Reader::expect(passed == Passed::input);
  parameter = decode<P>(input_value(in.input()), in.read_only);
}

/// The first argument is encoded last, so that `map` encodes the others once.
template <class R, class... Ps>
struct Signature {
  using Result = resolved<R>;

  template <class... As>
  static constexpr bool accepts() {
    constexpr bool counted = sizeof...(As) == sizeof...(Ps);
    static_assert(counted, "weft: the number of arguments differs from the task's number of parameters.");
    constexpr bool by_value = ((!std::is_lvalue_reference_v<Ps> || std::is_const_v<std::remove_reference_t<Ps>>)&&...);
    static_assert(by_value, "weft: a task runs in another process, so it cannot take a non-const reference.");
    if constexpr (counted && by_value) {
      constexpr bool typed = (Passes<As, std::decay_t<Ps>> && ...);
      static_assert(typed, "weft: an argument does not convert to its parameter's type T, and is not a Future<T>.");
      return typed;
    }
    return false;
  }

  template <class A, class... As>
  static void write_all(Writer& out, A&& first, As&&... others) {
    write_others(out, std::forward<As>(others)...);
    write_first(out, std::forward<A>(first));
  }
  static void write_all(Writer&) {}

  template <class A>
  static void write_first(Writer& out, A&& first) {
    write_argument<Parameter<0>>(out, std::forward<A>(first));
  }

  template <class... As>
  static void write_others(Writer& out, As&&... others) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (write_argument<Parameter<I + 1>>(out, std::forward<As>(others)), ...);
    }
    (std::index_sequence_for<As...>{});
  }

  template <class F>
  static bool call(F function, Reader& in, Writer& out) {
    std::tuple<Held<Ps>...> parameters{};
    if constexpr (sizeof...(Ps) > 0) std::apply([&](auto&... all) { read_all<Ps...>(in, all...); }, parameters);
    if constexpr (std::is_void_v<R>) {
      std::apply(function, std::move(parameters));
    } else if constexpr (std::is_reference_v<R>) {
      out.consuming = false;
      out(std::apply(function, std::move(parameters)));
    } else {
      out.consuming = true;
      write_taking(out, std::apply(function, std::move(parameters)));
    }
    return is_instance<std::decay_t<R>, Future>;
  }

  static bool invoke(AnyFunction target, Reader& in, Writer& out) {
    return call(reinterpret_cast<R (*)(Ps...)>(target), in, out);
  }

 private:
  using Parameters = std::tuple<std::decay_t<Ps>...>;
  template <std::size_t I>
  using Parameter = std::tuple_element_t<I, Parameters>;

  template <class P, class... Others>
  static void read_all(Reader& in, Held<P>& first, Held<Others>&... others) {
    (read_argument<Others>(in, others), ...);
    read_argument<P>(in, first);
  }
};

template <class R, class... Ps>
Signature<R, Ps...> signature_of(R (*)(Ps...));

/// What a lambda with an `auto` parameter receives for an argument.
template <class A>
struct Received : Resolved<A> {};
template <class T>
struct Received<std::vector<Future<T>>> : Resolved<std::vector<T>> {};
template <>
struct Received<const char*> : Resolved<std::string> {};

template <class F, class... As>
auto deduce_signature() {
  if constexpr (requires(F f) { signature_of(+f); }) {
    return decltype(signature_of(+std::declval<F>())){};
  } else if constexpr (std::is_empty_v<F> && std::is_invocable_v<F, typename Received<std::decay_t<As>>::type...>) {
    return Signature<std::invoke_result_t<F, typename Received<std::decay_t<As>>::type...>,
                     typename Received<std::decay_t<As>>::type...>{};
  } else {
    static_assert(sizeof(F) == 0,
                  "weft: a task is a function with WEFT_TASK, or a lambda without captures. Pass what it needs as "
                  "arguments.");
    return Signature<void, std::decay_t<As>...>{};
  }
}
template <class F, class... As>
using SignatureFor = decltype(deduce_signature<std::decay_t<F>, As...>());

/// Naming a lambda in `submit` instantiates this, which registers it before `main`, in every process.
template <class F, class S>
struct Lambda {
  static bool invoke(AnyFunction, Reader& in, Writer& out) { return S::call(F{}, in, out); }
  static const char* signature() noexcept { return __PRETTY_FUNCTION__; }
  static inline const Function* const registered = register_lambda(&invoke, signature());
};

/// A function object whose members travel with each call.
template <class F>
concept HasState = std::is_class_v<F> && !std::is_empty_v<F>;

/// Writes what a call needs besides its arguments. It comes before them.
template <class F>
void write_callee(Writer& out, const F& function) {
  if constexpr (HasState<F>) out(function);
}

template <class S, class F>
[[nodiscard]] const Function& function_for(F function) {
  if constexpr (std::is_pointer_v<F>)
    return find_function(reinterpret_cast<AnyFunction>(function));
  else if constexpr (std::is_empty_v<F>)
    return *Lambda<F, S>::registered;
  else
    refuse("a lambda with captures cannot be a task");  // Follows the static_assert, to end its errors.
}

template <class R, class... Ps>
const Function* register_task(const char* place, const char* written, R (*target)(Ps...),
                              const char* chosen = nullptr) noexcept {
  return register_function({reinterpret_cast<AnyFunction>(target), &Signature<R, Ps...>::invoke,
                            chosen != nullptr ? chosen : written, chosen != nullptr, place,
                            &Layout::of<resolved<R>, std::decay_t<Ps>...>});
}

}  // namespace weft::detail

#define WEFT_DETAIL_JOIN2(a, b) a##b
#define WEFT_DETAIL_JOIN(a, b) WEFT_DETAIL_JOIN2(a, b)
#define WEFT_DETAIL_TEXT2(x) #x
#define WEFT_DETAIL_TEXT(x) WEFT_DETAIL_TEXT2(x)

/// Registers a function as a task, at namespace scope: `WEFT_TASK(walk);`, or `WEFT_TASK(walk, "walk.v2");` for a
/// name that survives renaming.
#define WEFT_TASK(...)                                                                  \
  [[maybe_unused]] static const auto* const WEFT_DETAIL_JOIN(weft_task_, __COUNTER__) = \
      ::weft::detail::register_task(__FILE__ ":" WEFT_DETAIL_TEXT(__LINE__), #__VA_ARGS__, __VA_ARGS__)
