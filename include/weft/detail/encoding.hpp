#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <variant>

#include <weft/detail/aggregate.hpp>
#include <weft/detail/archive.hpp>
#include <weft/serializer.hpp>

/// Decides how a type is encoded. A type's member functions say how its contents can be reached, but not whether it has
/// other contents. So each kind also needs evidence that nothing is left out: the type is one of a known library, or
/// its size leaves room for nothing else, or its members can be listed.
namespace weft::detail {

enum class Encoding {
  refused,
  custom,  ///< It has a Serializer.
  boolean,
  plain,
  own,
  serializable,  ///< It has a `serialize` member.
  protobuf,
  empty,
  optional,
  unique_pointer,
  shared_pointer,
  variant,
  tuple,
  path,
  duration,
  time_point,
  complex,
  fixed_sequence,
  flat_sequence,
  container,
  adaptor,
  derived,  ///< The type adds no member to `KnownBase<T>`, and is encoded as that.
  aggregate,
};

template <class T>
concept HasSerializer = !requires {
  typename Serializer<T>::IsNotSpecialised;
};
template <class T>
concept Plain = (std::is_arithmetic_v<T> || std::is_enum_v<T>)&&!std::is_same_v<T, bool>;
template <class T>
concept Own = requires {
  typename T::IsWeftValue;
};
template <class T>
concept Serializable = requires(T& value, Writer& out) {
  value.serialize(out);
};
template <class T>
concept Protobuf = requires(T& value) {
  value.SerializeAsString();
  value.ParseFromString(std::string{});
};
template <class T>
concept Tuple = is_instance<T, std::tuple> || is_instance<T, std::pair>;

template <class T>
inline constexpr bool is_view = is_instance<T, std::basic_string_view>;
template <class T, std::size_t extent>
inline constexpr bool is_view<std::span<T, extent>> = true;

// The next four concepts require a size that leaves room for nothing but what the member functions give.
template <class T>
concept ChronoDuration = requires(const T& value) {
  typename T::period;
  requires sizeof(T) == sizeof(typename T::rep);
  T{value.count()};
};
template <class T>
concept TimePoint = requires(const T& value) {
  requires sizeof(T) == sizeof(typename T::duration);
  T{value.time_since_epoch()};
};
template <class T>
concept Complex = requires(T& value, typename T::value_type part) {
  requires sizeof(T) == 2 * sizeof(part);
  value.real(part);
  value.imag(part);
};
template <class T>
concept FixedSequence = requires(T& value) {
  { *value.begin() } -> std::same_as<typename T::value_type&>;
  requires sizeof(T) == std::tuple_size<T>::value * sizeof(typename T::value_type) ||
      (std::tuple_size<T>::value == 0 && sizeof(T) == 1);
};

// The next concepts say only how a container's elements are reached. Naming the containers would make users compile
// every standard header.
template <class T>
concept PathLike = requires(const T& value) {
  value.native();
  value.parent_path();
};
template <class T>
concept FlatSequence = Plain<typename T::value_type> && requires(T& value) {
  value.resize(1);
  value.assign(value.data(), value.data());
};
template <class T>
concept Map = requires {
  typename T::mapped_type;
};
template <class T>
concept ForwardList = requires(T& value) {
  value.before_begin();
};
template <class T>
concept Appendable = requires(T& value, typename T::value_type element) {
  value.push_back(std::move(element));
};
template <class T>
concept Insertable = requires(T& value, typename T::value_type element) {
  value.insert(value.end(), std::move(element));
};
template <class T>
concept Iterable = requires(T& value) {
  typename T::value_type;
  value.begin();
};
template <class T>
concept Container = Iterable<T> && requires(T& value) {
  value.clear();
  requires Map<T> || ForwardList<T> || Appendable<T> || Insertable<T>;
};
template <class T>
concept Adaptor = requires(T& value) {
  typename T::container_type;
  value.pop();
};

template <class T>
constexpr Encoding container_encoding() {
  if constexpr (PathLike<T>)
    return Encoding::path;
  else if constexpr (FlatSequence<T>)
    return Encoding::flat_sequence;
  else if constexpr (Container<T>)
    return Encoding::container;
  else
    return Adaptor<T> ? Encoding::adaptor : Encoding::refused;
}

/// Inserting the elements of Boost's MultiIndex or Bimap restores the order of its first index only.
constexpr bool has_second_sequence(std::string_view name) {
  constexpr std::string_view indices = "indexed_by<";
  if (name.find(indices) != name.npos) name.remove_prefix(name.find('<', name.find(indices) + indices.size()));
  for (const std::string_view sequence : {"sequenced<", "random_access<", "list_of<", "vector_of<"}) {
    if (name.find(sequence) != name.npos) return true;
  }
  return false;
}

/// Whether it is a class of a library whose containers are nothing but their elements.
template <class T>
constexpr bool is_of_known_library() {
  if (name_starts_with<T>("boost::multi_index::", "boost::bimaps::")) return !has_second_sequence(type_name<T>());
  return name_starts_with<T>(
      "std::", "__gnu_cxx::", "__gnu_debug::", "absl::", "boost::container::", "boost::unordered::",
      "boost::filesystem::", "thrust::", "tsl::", "phmap::", "ankerl::", "robin_hood::");
}
template <class Pointer>
concept DeclaredByKnownLibrary = is_of_known_library<DeclaringClass<Pointer>>();

template <class... Ts>
std::tuple<Ts...>* standard_base(const std::tuple<Ts...>*);
template <class First, class Second>
std::pair<First, Second>* standard_base(const std::pair<First, Second>*);
template <class... Ts>
std::variant<Ts...>* standard_base(const std::variant<Ts...>*);
template <class T, std::size_t size>
std::array<T, size>* standard_base(const std::array<T, size>*);
template <class Rep, class Period>
std::chrono::duration<Rep, Period>* standard_base(const std::chrono::duration<Rep, Period>*);
template <class Clock, class Unit>
std::chrono::time_point<Clock, Unit>* standard_base(const std::chrono::time_point<Clock, Unit>*);
template <class T>
std::optional<T>* standard_base(const std::optional<T>*);
template <class T>
std::unique_ptr<T>* standard_base(const std::unique_ptr<T>*);
template <class T>
std::shared_ptr<T>* standard_base(const std::shared_ptr<T>*);

template <class T>
auto* known_base() {
  // NOLINTBEGIN(bugprone-branch-clone)
  if constexpr (is_of_known_library<T>())
    return static_cast<T*>(nullptr);
  else if constexpr (requires(T * value) { detail::standard_base(value); })
    return decltype(detail::standard_base(std::declval<T*>())){};
  else if constexpr (requires { requires is_of_known_library<typename T::small_vector>(); })
    return static_cast<typename T::small_vector*>(nullptr);  // Boost declares its functions in a smaller base.
  else if constexpr (requires {
                       &T::max_size;
                       requires DeclaredByKnownLibrary<decltype(&T::max_size)>;
                     })
    return decltype(class_of(&T::max_size)){};
  else if constexpr (requires {
                       &T::clear;
                       requires DeclaredByKnownLibrary<decltype(&T::clear)>;
                     })
    return decltype(class_of(&T::clear)){};
  else if constexpr (requires {
                       &T::empty;
                       requires DeclaredByKnownLibrary<decltype(&T::empty)>;
                     })
    return decltype(class_of(&T::empty)){};
  else
    return static_cast<void*>(nullptr);
  // NOLINTEND(bugprone-branch-clone)
}
/// The class of a known library that `T` is or derives from, or void.
template <class T>
using KnownBase = std::remove_pointer_t<decltype(known_base<T>())>;

template <class T>
constexpr bool has_stateful_comparator() {
  if constexpr (requires { typename T::key_compare; })
    return !std::is_empty_v<typename T::key_compare>;
  else if constexpr (requires { typename T::value_compare; })
    return !std::is_empty_v<typename T::value_compare>;
  else if constexpr (requires { typename T::hasher; })
    return !std::is_empty_v<typename T::hasher> || !std::is_empty_v<typename T::key_equal>;
  else
    return false;
}

template <class T, template <class...> class Base, class... Arguments>
constexpr bool is_argument_of(const Base<Arguments...>*) {
  return (adds_no_member<T, std::conditional_t<Complete<Arguments>, Arguments, int>>() || ...);
}

/// Whether a member function that `Base` declares can know all the members of a `T`. That of an empty base which has
/// `T` as a template argument is there to reach them.
template <class T, class Base>
constexpr bool covers(const Base* base) {
  if constexpr (std::is_empty_v<Base> && requires { is_argument_of<T>(base); })
    return adds_no_member<T, Base>() || is_argument_of<T>(base);
  else
    return adds_no_member<T, Base>();
}

template <class C, class Result>
C* class_of_overload(Result (C::*)(Writer&));

template <class T>
constexpr bool serialize_covers() {
  if constexpr (requires { class_of(&T::template serialize<Writer>); })
    return covers<T>(decltype(class_of(&T::template serialize<Writer>)){});
  else if constexpr (requires { class_of_overload(&T::template serialize<Writer>); })
    return covers<T>(decltype(class_of_overload(&T::template serialize<Writer>)){});
  else if constexpr (requires { class_of_overload(&T::serialize); })
    return covers<T>(decltype(class_of_overload(&T::serialize)){});
  else
    return true;
}

template <class T>
constexpr bool protobuf_covers() {
  if constexpr (requires { T::default_instance(); })
    return adds_no_member<T, std::remove_cvref_t<decltype(T::default_instance())>>();
  else
    return adds_no_member<T, DeclaringClass<decltype(&T::SerializeAsString)>>();
}

struct Classified {
  constexpr Classified(Encoding found) : encoding{found} {}
  constexpr Classified(Refusal why) : refusal{why} {}
  constexpr Classified(bool condition, Encoding found, Refusal otherwise)
      : encoding{condition ? found : Encoding::refused}, refusal{condition ? Refusal::none : otherwise} {}

  Encoding encoding = Encoding::refused;
  Refusal refusal = Refusal::none;
};

/// Whether the container `Storage` can be written and read in the encoding that the member functions of `T` suggest.
template <class Storage, class T>
concept StorageFor = std::is_same_v<typename Storage::value_type, typename T::value_type> &&
    ((container_encoding<T>() == Encoding::flat_sequence && FlatSequence<Storage>) ||
     (container_encoding<T>() == Encoding::container && Container<Storage>));

/// For a class that is, or derives from, the class `Base` of a known library.
template <class T, class Base>
constexpr Classified classify_by_base() {
  constexpr Encoding own = container_encoding<T>();
  constexpr Encoding inherited = container_encoding<Base>();
  if constexpr (!adds_no_member<T, Base>())
    return Refusal::adds_members;
  else if constexpr (has_stateful_comparator<Base>())
    return Refusal::stateful_comparator;
  else if constexpr (std::is_same_v<T, Base>)
    return own;  // NOLINT(*-branch-clone)
  else if constexpr (own == Encoding::refused || (own == inherited && Map<T> == Map<Base>) ||
                     (Container<Base> && !StorageFor<Base, T>))
    return Encoding::derived;
  else
    return own;  // The base is only a part of the library's container, or is private.
}

/// Whether an aggregate gives access to its only member as if it were that container.
template <class T, class Members>
inline constexpr bool wraps_container = false;
template <Container T, Container Member>
inline constexpr bool wraps_container<T, Types<Member>> =
    is_of_known_library<Member>() && !has_stateful_comparator<Member>() && StorageFor<Member, T> &&
    std::is_convertible_v<decltype(std::declval<Member&>().begin()), decltype(std::declval<T&>().begin())>;

template <class T>
constexpr Classified classify_aggregate() {
  if constexpr (structure<T>.refusal != Refusal::none)
    return structure<T>.refusal;
  else if constexpr (wraps_container<T, typename Members<T>::List>)
    return container_encoding<T>();
  else
    return Encoding::aggregate;
}

/// <weft/eigen.hpp> specialises this.
template <class T, class = void>
inline constexpr Refusal refusal_of_eigen = Refusal::needs_eigen_header;

template <class T>
constexpr Refusal why_unknown() {
  if (name_starts_with<T>("Eigen::")) return refusal_of_eigen<T>;
  if (name_starts_with<T>("nlohmann::")) return Refusal::needs_json_header;
  if (name_starts_with<T>("std::reference_wrapper<", "std::weak_ptr<")) return Refusal::pointer;
  if (type_name<T>().starts_with("std::")) return Refusal::unknown_class;
  return Iterable<T> ? Refusal::unknown_container : Refusal::unknown_class;
}

template <class T>
constexpr Classified classify_pointer(Encoding encoding) {
  using Pointee = typename T::element_type;
  // Pointers to arrays, and pointers with a custom deleter, are of other types and so are refused.
  return {!std::is_void_v<Pointee> &&
              (std::is_same_v<T, std::unique_ptr<Pointee>> || std::is_same_v<T, std::shared_ptr<Pointee>>),
          encoding, Refusal::pointer};
}

template <class T>
constexpr bool is_known_container() {
  using Base = KnownBase<T>;
  if constexpr (std::is_void_v<Base>)
    return false;
  else
    return container_encoding<T>() != Encoding::refused || container_encoding<Base>() != Encoding::refused ||
           (!std::is_same_v<T, Base> && requires(Base * base) { detail::standard_base(base); });
}

template <class T>
constexpr Classified classify_class() {
  // NOLINTBEGIN(bugprone-branch-clone)
  if constexpr (Own<T>) {
    return {Access::covers<T>(), Encoding::own, Refusal::adds_members};
  } else if constexpr (Serializable<T>) {
    if constexpr (serialize_covers<T>())
      return Encoding::serializable;
    else
      return Refusal::adds_members;
  } else if constexpr (Protobuf<T>) {
    return {protobuf_covers<T>(), Encoding::protobuf, Refusal::adds_members};
  } else if constexpr (is_instance<T, std::optional>) {
    return Encoding::optional;
  } else if constexpr (is_instance<T, std::unique_ptr>) {
    return classify_pointer<T>(Encoding::unique_pointer);
  } else if constexpr (is_instance<T, std::shared_ptr>) {
    return classify_pointer<T>(Encoding::shared_pointer);
  } else if constexpr (is_instance<T, std::variant>) {
    return Encoding::variant;
  } else if constexpr (Tuple<T>) {
    return std::is_same_v<T, std::tuple<>> ? Encoding::empty : Encoding::tuple;
  } else if constexpr (is_view<T>) {
    return Refusal::view;
  } else if constexpr (ChronoDuration<T>) {
    return Encoding::duration;
  } else if constexpr (TimePoint<T>) {
    return Encoding::time_point;
  } else if constexpr (Complex<T>) {
    return Encoding::complex;
  } else if constexpr (FixedSequence<T>) {
    return Encoding::fixed_sequence;
  } else if constexpr (is_known_container<T>()) {
    return classify_by_base<T, KnownBase<T>>();
  } else if constexpr (std::is_empty_v<T>) {
    return Encoding::empty;
  } else if constexpr (std::is_aggregate_v<T>) {
    return classify_aggregate<T>();
  } else {
    return std::is_abstract_v<T> ? Refusal::abstract_class : why_unknown<T>();
  }
  // NOLINTEND(bugprone-branch-clone)
}

template <class T>
constexpr Classified classify_custom() {
  if constexpr (std::is_base_of_v<ElementsOnly, Serializer<T>>) {
    return {container_encoding<T>() != Encoding::refused, container_encoding<T>(), Refusal::incomplete_serializer};
  } else {
    constexpr bool complete = requires(Writer & out, Reader & in, const T& value) {
      Serializer<T>::save(out, value);
      { Serializer<T>::load(in) } -> std::same_as<T>;
    };
    return {complete, Encoding::custom, Refusal::incomplete_serializer};
  }
}

template <class T>
constexpr Classified classify() {
  if constexpr (std::is_reference_v<T>)
    return Refusal::reference_member;
  else if constexpr (HasSerializer<T>)
    return classify_custom<T>();
  else if constexpr (std::is_pointer_v<T> || std::is_member_pointer_v<T> || std::is_null_pointer_v<T>)
    return Refusal::pointer;
  else if constexpr (!Complete<T> || std::is_volatile_v<T>)
    return Refusal::unknown_class;  // NOLINT(*-branch-clone)
  else if constexpr (std::is_same_v<T, bool>)
    return Encoding::boolean;
  else if constexpr (Plain<T>)
    return Encoding::plain;
  else if constexpr (std::is_array_v<T>)
    return Encoding::fixed_sequence;
  else if constexpr (std::is_class_v<T> || std::is_union_v<T>)
    return classify_class<T>();
  else
    return Refusal::unknown_class;
}

template <class T>
inline constexpr Classified classified = classify<T>();
template <class T>
inline constexpr Encoding encoding_of = classified<T>.encoding;

}  // namespace weft::detail
