#pragma once

#include <weft/detail/encoding.hpp>

/// Checks a type and all that it contains before any code for it is generated, so that a mistake gives one short error.
namespace weft::detail {

template <template <class...> class List, class... Ts>
Types<Ts...> arguments_of(const List<Ts...>*);

/// The types that the encoding of a `T` consists of. Those that a `serialize` or a Serializer passes to its archive are
/// checked when it does.
template <class T>
auto parts_of() {
  constexpr Encoding encoding = encoding_of<T>;
  // NOLINTBEGIN(bugprone-branch-clone)
  if constexpr (std::is_array_v<T>)
    return Types<std::remove_extent_t<T>>{};
  else if constexpr (encoding == Encoding::unique_pointer || encoding == Encoding::shared_pointer)
    return Types<typename T::element_type>{};
  else if constexpr (encoding == Encoding::variant || encoding == Encoding::tuple)
    return decltype(arguments_of(std::declval<T*>())){};
  else if constexpr (encoding == Encoding::duration || encoding == Encoding::time_point)
    return Types<typename T::rep>{};
  else if constexpr (encoding == Encoding::container && Map<T>)
    return Types<typename T::key_type, typename T::mapped_type>{};
  else if constexpr (encoding == Encoding::optional || encoding == Encoding::complex ||
                     encoding == Encoding::fixed_sequence || encoding == Encoding::container)
    return Types<typename T::value_type>{};
  else if constexpr (encoding == Encoding::adaptor)
    return Types<typename T::container_type>{};
  else if constexpr (encoding == Encoding::derived)
    return Types<KnownBase<T>>{};
  else if constexpr (encoding == Encoding::aggregate)
    return typename Members<T>::List{};
  else
    return Types<>{};
  // NOLINTEND(bugprone-branch-clone)
}
template <class T>
using Parts = decltype(parts_of<T>());

template <class... Ts>
constexpr bool none_is_const(Types<Ts...>) {
  return (!std::is_const_v<Ts> && ...);
}

/// Whether an existing object is read part by part. Any other is constructed anew and then assigned.
template <class T>
constexpr bool is_read_in_place() {
  if constexpr (encoding_of<T> == Encoding::aggregate)
    return Members<T>::writable;
  else if constexpr (encoding_of<T> == Encoding::tuple || encoding_of<T> == Encoding::fixed_sequence)
    return none_is_const(Parts<T>{});
  else
    return encoding_of<T> != Encoding::custom;
}

/// Whether a new object is default-constructed and then read. Any other is constructed from its parts.
template <class T>
constexpr bool starts_as_default() {
  return DefaultConstructible<T> && is_read_in_place<T>();
}

template <class T>
constexpr bool is_constructible_from_parts() {
  constexpr Encoding encoding = encoding_of<T>;
  if constexpr (encoding == Encoding::aggregate) return requires(Reader & in) {
      construct_aggregate<T>(in);
    };
  else if constexpr (encoding == Encoding::fixed_sequence)
    return std::is_aggregate_v<T>;
  else
    return encoding == Encoding::custom || encoding == Encoding::tuple || encoding == Encoding::variant;
}

/// `is_new` says that no object exists to be read into. `Outer` are the types that contain this one, which may recur.
template <class T, bool is_new, class... Outer>
constexpr auto check_type();

template <bool is_new, class... Outer, class... Ts>
constexpr auto check_each(Types<Ts...>) {
  return (Accepted{} & ... & check_type<std::remove_const_t<Ts>, is_new, Outer...>());
}

template <class T, bool is_new, class... Outer>
constexpr auto check_type() {
  constexpr Encoding encoding = encoding_of<T>;
  if constexpr (encoding == Encoding::refused) {
    return CheckResult<classified<T>.refusal, T>{};
  } else if constexpr (encoding == Encoding::plain || (std::is_same_v<T, Outer> || ...)) {
    return Accepted{};
  } else if constexpr (is_new ? !starts_as_default<T>() : !is_read_in_place<T>()) {
    if constexpr (is_constructible_from_parts<T>())
      return check_each<true, T, Outer...>(Parts<T>{});
    else
      return CheckResult < std::is_abstract_v<T> ? Refusal::abstract_class : Refusal::not_constructible, T > {};
  } else {
    constexpr bool parts_exist = encoding == Encoding::aggregate || encoding == Encoding::tuple ||
                                 encoding == Encoding::fixed_sequence || encoding == Encoding::derived ||
                                 encoding == Encoding::adaptor;
    return check_each<!parts_exist, T, Outer...>(Parts<T>{});
  }
}

/// For an argument or a result.
template <class T>
constexpr auto check_value() {
  if constexpr (decltype(check_type<T, true>())::passed)
    return Require<std::is_move_constructible_v<T>, Refusal::not_movable, T>{};
  else
    return check_type<T, true>();
}
template <class T>
using ValueCheck = decltype(check_value<T>());
template <class T>
inline constexpr bool is_sendable = ValueCheck<T>::passed;

}  // namespace weft::detail
