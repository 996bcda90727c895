#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

/// Questions about types that the standard library does not answer.
namespace weft::detail {

template <class... Ts>
struct Types {
  template <class... Us>
  Types<Ts..., Us...> operator+(Types<Us...>) const {
    return {};
  }
};

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_instance<Template<Args...>, Template> = true;

template <class T>
concept Complete = requires {
  sizeof(T);
};
template <class T>
concept DefaultConstructible = std::is_default_constructible_v<T> && requires {
  T{};
};

template <class T>
constexpr const char* text_that_names() {
  return __PRETTY_FUNCTION__;
}

/// The type as the compiler spells it.
template <class T>
constexpr std::string_view type_name() {
  constexpr std::string_view sample = text_that_names<double>();
  constexpr std::string_view text = text_that_names<T>();
  return text.substr(sample.rfind("double"), text.size() - sample.size() + std::string_view{"double"}.size());
}

template <class T, class... Prefixes>
constexpr bool name_starts_with(Prefixes... prefixes) {
  return (type_name<T>().starts_with(prefixes) || ...);
}

template <class C, class Member>
C* class_of(Member C::*);
/// The class that declares the member to which a `Pointer` points.
template <class Pointer>
using DeclaringClass = std::remove_pointer_t<decltype(class_of(std::declval<Pointer>()))>;

template <class T, std::size_t count, bool is_final = std::is_final_v<T>>
struct FollowedBy : T {
  char bytes[count];
};
template <class T, std::size_t count>
struct FollowedBy<T, count, true> {
  [[no_unique_address]] T first;
  char bytes[count];
};

/// The size without the padding at the end, in which a derived class may place members without growing.
template <class T, std::size_t padding = 0>
constexpr std::size_t used_size() {
  if constexpr (padding < sizeof(T) && sizeof(FollowedBy<T, padding + 1>) == sizeof(T))  // NOLINT(*-sizeof-expression)
    return used_size<T, padding + 1>();
  else
    return sizeof(T) - padding;
}

template <class Base>
struct WithVirtualFunction : Base {  // NOLINT(*-virtual-class-destructor)
  virtual void added_virtual_function() {}
};

/// Whether `Base` holds all the data of a `T`.
template <class T, class Base>
constexpr bool adds_no_member() {
  if constexpr (std::is_same_v<T, Base>)
    return true;
  else if constexpr (!std::is_base_of_v<Base, T>)
    return false;
  else if constexpr (std::is_polymorphic_v<T> && !std::is_polymorphic_v<Base>)
    return used_size<T>() <= used_size<WithVirtualFunction<Base>>();
  else
    return used_size<T>() <= used_size<Base>();
}

}  // namespace weft::detail
