#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <weft/detail/layout.hpp>
#include <weft/detail/uncopied.hpp>
#include <weft/future.hpp>

/// Checks the arguments of a call against a task's parameters, and turns them into bytes and back.
namespace weft::detail {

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

/// For a parameter that is a view, the type that travels and holds its elements on the worker.
template <class P>
struct ViewOwner {
  using type = P;
};
template <class Char, class Traits>
struct ViewOwner<std::basic_string_view<Char, Traits>> {
  using type = std::basic_string<Char, Traits>;
};
template <class T, std::size_t extent>
requires(!std::is_same_v<T, bool>) struct ViewOwner<std::span<const T, extent>> {
  using type = std::vector<T>;
};

template <class A, class T>
inline constexpr bool is_vector_of_futures = false;
template <class T>
inline constexpr bool is_vector_of_futures<std::vector<Future<T>>, std::vector<T>> = true;

/// A Buffer of numbers is encoded as their vector is.
template <class A, class P>
inline constexpr bool is_future_buffer_for = false;
template <Plain T, std::size_t extent>
inline constexpr bool is_future_buffer_for<Future<Buffer<T>>, std::span<const T, extent>> = true;

/// What std::ref and std::cref return, without the cost of including <functional>.
template <class T>
concept ReferenceWrapper = name_starts_with<T>("std::reference_wrapper<");

/// One parameter of a task, with the type that it is declared with.
template <class Declared>
struct Parameter {
  using Type = std::decay_t<Declared>;
  using Sent = typename ViewOwner<Type>::type;
  static constexpr bool borrows = !std::is_same_v<Type, Sent>;

  static constexpr auto check() {
    if constexpr (std::is_lvalue_reference_v<Declared> && !std::is_const_v<std::remove_reference_t<Declared>>)
      return CheckResult<Refusal::mutable_parameter, Declared>{};
    else
      return ValueCheck<Sent>{};
  }

  template <class A>
  static constexpr bool is_future = std::is_same_v<A, Future<Sent>> || is_future_buffer_for<A, Type>;

  /// Converting such an argument would slice its object unnoticed, so it is unwrapped and checked first.
  template <class A>
  static constexpr bool is_reference_to_polymorphic = std::is_polymorphic_v<Type>&& ReferenceWrapper<A>;

  template <class A>
  static constexpr auto check_argument() {
    using Given = std::remove_cvref_t<A>;
    if constexpr (std::is_same_v<Given, Sent> || is_future<Given> || is_vector_of_futures<Given, Sent>)
      return Accepted{};
    else if constexpr (is_reference_to_polymorphic<Given>)
      return check_argument<typename Given::type&>();
    else if constexpr (!std::is_convertible_v<A, Type>)
      return CheckResult<Refusal::argument_type, Types<Given, Type>>{};
    else
      return Require<!(std::is_reference_v<Declared> && std::is_polymorphic_v<Type> && std::is_base_of_v<Type, Given>),
                     Refusal::sliced_argument, Types<Given, Type>>{};
  }

  template <class A>
  static void write(Writer& out, A&& argument) {
    using Given = std::remove_cvref_t<A>;
    if constexpr (is_future<Given>) {
      out(Passed::input);
      out.inputs.push_back(Access::handle(argument));
    } else if constexpr (is_vector_of_futures<Given, Sent>) {
      out(Passed::inputs);
      out.count(argument.size());
      for (const auto& future : argument) out.inputs.push_back(Access::handle(future));
    } else if constexpr (std::is_same_v<Given, Sent>) {
      if constexpr (std::is_reference_v<Declared>) detail::unsliced(argument);
      out.consuming = !std::is_lvalue_reference_v<A>;
      out(Passed::value);
      write_taking(out, std::forward<A>(argument));
    } else if constexpr (is_reference_to_polymorphic<Given>) {
      write(out, argument.get());
    } else {
      out.consuming = !is_view<Type>;
      out(Passed::value);
      write_taking(out, converted<std::conditional_t<is_view<Type>, Type, Sent>>(std::forward<A>(argument)));
    }
  }

  /// The argument on the worker.
  class Received {
   public:
    explicit Received(Reader& in) : held_(read(in)) {}

    [[nodiscard]] decltype(auto) get() {
      if constexpr (requires { requires borrows && Type::extent != std::dynamic_extent; }) {
        if (held_.size() != Type::extent) refuse("an argument has another length than the std::span that receives it.");
      }
      if constexpr (borrows)
        return Type(static_cast<const Sent&>(held_));
      else
        return std::move(held_);
    }

   private:
    using Held = typename Holder<std::conditional_t<borrows, const Sent&, Declared>>::type;

    static Held read(Reader& in) {
      in.read_only = borrows || std::is_lvalue_reference_v<Declared>;  // Only const ones are accepted.
      const auto passed = read_new<Passed>(in);
      if (passed == Passed::value) return read_new<Held>(in);
      if constexpr (is_instance<Sent, std::vector>) {
        if (passed == Passed::inputs) return read_inputs(in);
      }
      Reader::expect(passed == Passed::input);
      return decode<Held>(input_value(in.input()), in.read_only);
    }
    static Held read_inputs(Reader& in) {
      Held values;
      for (std::uint64_t left = in.count(); left > 0; --left)
        values.push_back(decode<typename Sent::value_type>(input_value(in.input()), in.read_only));
      return values;
    }

    Held held_;
  };

 private:
  template <class T, class A>
  static T converted(A&& argument) {
    if constexpr (requires { static_cast<T>(std::forward<A>(argument)); })
      return static_cast<T>(std::forward<A>(argument));
    else
      return std::forward<A>(argument);
  }
};

template <std::size_t position, class Declared>
struct ReceivedAt : Parameter<Declared>::Received {
  explicit ReceivedAt(Reader& in) : Parameter<Declared>::Received{in} {}
};

/// The arguments on the worker. Bases are constructed in order, which is that of the encoding.
template <class Positions, class... Ps>
struct ReceivedArguments;
template <>
struct ReceivedArguments<std::index_sequence<>> {
  explicit ReceivedArguments(Reader&) {}
  template <class F>
  decltype(auto) apply(F& function) {
    return function();
  }
};
template <std::size_t... I, class First, class... Others>
struct ReceivedArguments<std::index_sequence<0, I...>, First, Others...> : ReceivedAt<I, Others>...,
                                                                           ReceivedAt<0, First> {
  explicit ReceivedArguments(Reader& in) : ReceivedAt<I, Others>{in}..., ReceivedAt<0, First>{in} {}
  template <class F>
  decltype(auto) apply(F& function) {
    return function(static_cast<ReceivedAt<0, First>&>(*this).get(),
                    static_cast<ReceivedAt<I, Others>&>(*this).get()...);
  }
};

template <class P, class A>
inline void write_argument(Writer& out, A&& argument, bool is_last) {
  const std::size_t start = out.position();
  Parameter<P>::write(out, std::forward<A>(argument));
  out.end_argument(start, is_last);
}

/// The first argument is encoded last, so that `map` encodes the others once.
template <class... Ps>
struct ArgumentWriter {
  static void write_all(Writer&) {}
};
template <class First, class... Others>
struct ArgumentWriter<First, Others...> {
  template <class A, class... As>
  static void write_all(Writer& out, A&& first, As&&... others) {
    write_others(out, std::forward<As>(others)...);
    write_first(out, std::forward<A>(first));
  }
  template <class A>
  static void write_first(Writer& out, A&& first) {
    write_argument<First>(out, std::forward<A>(first), true);
  }
  template <class... As>
  static void write_others([[maybe_unused]] Writer& out, As&&... others) {
    (write_argument<Others>(out, std::forward<As>(others), false), ...);
  }
};

/// A task with the result `R` and the parameters `Ps`.
template <class R, class... Ps>
struct Signature : ArgumentWriter<Ps...> {
  using Result = resolved<R>;

  static constexpr auto check() {
    return (Accepted{} & ... & Parameter<Ps>::check()) &
           ValueCheck<std::conditional_t<std::is_void_v<R>, int, std::decay_t<R>>>{};
  }

  template <class... As>
  static constexpr auto check_call() {
    if constexpr (!decltype(check())::passed)
      return check();
    else if constexpr (sizeof...(As) != sizeof...(Ps))
      return CheckResult<Refusal::argument_count, R(Ps...)>{};
    else
      return (Accepted{} & ... & Parameter<Ps>::template check_argument<As>());
  }

  /// Gives a compiler error and false unless the task can be called with these arguments.
  template <class... As>
  static constexpr bool accepts() {
    return decltype(check_call<As...>())::enforce();
  }

  /// Reads the arguments, calls, and writes the result. True if that is a future, which stands for the real one.
  template <class F>
  static bool call(F&& function, Reader& in, Writer& out) {
    ReceivedArguments<std::index_sequence_for<Ps...>, Ps...> arguments{in};
    if constexpr (std::is_void_v<R>) {
      arguments.apply(function);
    } else if constexpr (std::is_reference_v<R>) {
      out.consuming = false;
      detail::write(out, detail::unsliced(arguments.apply(function)));
    } else {
      out.consuming = true;
      write_taking(out, arguments.apply(function));
    }
    return is_instance<std::decay_t<R>, Future>;
  }

  /// `Callee` is a function object, which counts as the first parameter.
  template <class... Callee>
  static std::string layout() {
    return Layout::of<Result, Callee..., typename Parameter<Ps>::Sent...>();
  }
  template <class... Callee>
  static Schema schema() {
    return schema_of_call<sizeof...(Callee) != 0, Callee..., typename Parameter<Ps>::Sent...>();
  }
};

/// Stands in for the signature of what cannot be a task. It has a result, so that the caller's code gives no more
/// errors.
template <class Refused, class R>
struct RefusedSignature {
  using Result = resolved<R>;

  template <class... As>
  static constexpr bool accepts() {
    return Refused::enforce();
  }
};

}  // namespace weft::detail
