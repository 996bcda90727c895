#pragma once

#include <tuple>

#include <weft/detail/bindings.hpp>
#include <weft/detail/refusals.hpp>

/// Finds the members of an aggregate. A structured binding with the wrong number of names is an error that cannot be
/// caught, so the members are first counted by trying which lists of initialisers the aggregate accepts.
namespace weft::detail {

/// An initialiser for an element of any type. Like the others here, it is never evaluated.
template <std::size_t = 0>
struct AnyValue {
  template <class U>
  operator U() const {
    __builtin_unreachable();
  }
};
template <std::size_t = 0>
struct AnyReference {
  template <class U>
  operator U&() const {
    __builtin_unreachable();
  }
};

template <class U>
concept Aggregate = Complete<U> && std::is_aggregate_v<U>;

/// An initialiser for the types that `Rule` accepts.
template <class Rule>
struct ValueOf {
  template <Complete U>
  requires(Rule::template accepts<U>()) operator U() const { __builtin_unreachable(); }
  /// Without this, the compiler would go on to try the first element of a nested aggregate.
  template <Aggregate U>
  requires(!Rule::template accepts<U>()) operator U() const = delete;
};

struct NoType {
  template <class U>
  static constexpr bool accepts() {
    return false;
  }
};
struct Unions {
  template <class U>
  static constexpr bool accepts() {
    return std::is_union_v<U>;
  }
};
template <class T, bool only_empty = false>
struct BasesOf {
  template <class U>
  static constexpr bool accepts() {
    return std::is_base_of_v<U, T> && !std::is_same_v<U, T> && (!only_empty || std::is_empty_v<U>);
  }
};

/// Counts elements with one pair of empty braces each. That also counts a C array as one, but needs every element to
/// have a default constructor.
template <class T>
struct CountByBraces {
  template <std::size_t count = 0>
  static constexpr std::size_t longest() {
    if constexpr (count < max_members) {
      if constexpr (Bindings<count + 1>::template initialise<T>) return longest<count + 1>();
    }
    return count;
  }
  static constexpr std::size_t positions = longest();
  static constexpr bool succeeded = Bindings<positions>::template initialise<T> &&
                                    !Bindings<positions>::template initialise<T, AnyValue<>> &&
                                    !Bindings<positions>::template initialise<T, AnyReference<>>;

  template <class Initialiser, std::size_t position>
  static constexpr bool accepts = Bindings<position>::template initialise<T, Initialiser>;
  static constexpr std::size_t elements() { return positions; }
};

template <class T, template <std::size_t> class Any, class... Middle, std::size_t... I, std::size_t... J>
constexpr bool accepts_list(std::index_sequence<I...>, std::index_sequence<J...> = {}) {
  return requires { T{Any<I>{}..., Middle{}..., Any<J>{}...}; };
}
template <class T, std::size_t... I, std::size_t... Inner, std::size_t... J>
constexpr bool accepts_braces(std::index_sequence<I...>, std::index_sequence<Inner...>, std::index_sequence<J...>) {
  return requires { T{AnyValue<I>{}..., {AnyValue<Inner>{}...}, AnyValue<J>{}...}; };
}

/// Counts elements with one value each. That needs no default constructors, but a C array takes a value for each of its
/// own elements.
template <class T, template <std::size_t> class Any = AnyValue>
struct CountByValues {
  template <std::size_t count>
  using Run = std::make_index_sequence<count>;
  template <std::size_t count>
  static constexpr bool takes = accepts_list<T, Any>(Run<count>{});
  template <std::size_t before, std::size_t inside, std::size_t after>
  static constexpr bool takes_braces = accepts_braces<T>(Run<before>{}, Run<inside>{}, Run<after>{});

  template <std::size_t count = 1>
  static constexpr std::size_t longest() {
    if constexpr (count > max_members || (takes<count> && !takes<count + 1>))
      return count;
    else
      return longest<count + 1>();
  }
  static constexpr std::size_t positions = longest();
  static constexpr bool succeeded = positions <= max_members && !takes_braces<positions, 0, 0> &&
                                    !accepts_list<T, Any, AnyReference<>>(Run<positions>{});

  template <class Initialiser, std::size_t position>
  static constexpr bool accepts = accepts_list<T, Any, Initialiser>(Run<position>{}, Run<positions - position - 1>{});

  /// How many values the element at `position` takes. Braces around all those of an array leave room for no more
  /// values.
  template <std::size_t position, std::size_t tried = 1>
  static constexpr std::size_t width() {
    if constexpr (position + tried > positions) {
      return 1;
    } else if constexpr (tried == 1) {
      if constexpr (takes_braces<position, 0, positions - position - 1>)
        return 1;
      else
        return width<position, 2>();
    } else if constexpr (takes_braces<position, tried, positions - position - tried> &&
                         !takes_braces<position, tried, positions - position - tried + 1>) {
      return tried;
    } else {
      return width<position, tried + 1>();
    }
  }
  template <std::size_t position = 0>
  static constexpr std::size_t elements() {
    if constexpr (position == positions)
      return 0;
    else
      return 1 + elements<position + width<position>()>();
  }
};

/// What a structured binding needs to know about an aggregate.
struct Structure {
  Refusal refusal = Refusal::none;
  std::size_t members = 0;
  std::size_t empty_bases = 0;
};

template <class T>
constexpr Structure structure_of();

/// Whether the element at a position is of a type that `Rule` accepts. Some, such as std::any, accept any initialiser.
template <class Count, class Rule, std::size_t position>
constexpr bool element_is() {
  if constexpr (Count::template accepts<ValueOf<Rule>, position>)
    return !Count::template accepts<ValueOf<NoType>, position>;
  else
    return false;
}

template <class Count, class Rule, std::size_t... I>
constexpr std::size_t count_elements(std::index_sequence<I...>) {
  return (std::size_t{0} + ... + element_is<Count, Rule, I>());
}

template <class T, class Count, std::size_t found = 0>
constexpr std::size_t count_bases() {
  if constexpr (found < Count::positions) {
    if constexpr (element_is<Count, BasesOf<T>, found>()) return count_bases<T, Count, found + 1>();
  }
  return found;
}

template <class T, std::size_t members>
struct BasesWithMembers {
  template <class U>
  static constexpr bool accepts() {
    if constexpr (BasesOf<T>::template accepts<U>() && std::is_aggregate_v<U> && !std::is_empty_v<U>)
      return structure_of<U>().members == members;
    else
      return false;
  }
};

/// For an aggregate whose members all lie in one of its bases. A base that is itself refused counts as having none.
template <class T, class Count, std::size_t members = 0>
constexpr Structure structure_of_base() {
  if constexpr (members > max_members)
    return {Refusal::members_not_found};
  else if constexpr (count_elements<Count, BasesWithMembers<T, members>>(std::make_index_sequence<Count::positions>{}))
    return {members == 0 ? Refusal::members_in_two_classes : Refusal::none, members};
  else
    return structure_of_base<T, Count, members + 1>();
}

template <class T, class Count>
constexpr Structure counted_structure() {
  constexpr std::size_t bases = count_bases<T, Count>();
  constexpr std::size_t empty_bases = count_elements<Count, BasesOf<T, true>>(std::make_index_sequence<bases>{});
  constexpr std::size_t members = Count::elements() - bases;
  if constexpr (count_elements<Count, Unions>(std::make_index_sequence<Count::positions>{}) > 0)
    return {Refusal::union_member};
  else if constexpr (bases == empty_bases && members == 0 && !std::is_empty_v<T>)
    return {Refusal::members_not_found};  // A first member that is constructible from anything defeats the count.
  else if constexpr (bases == empty_bases)
    return {Refusal::none, members, empty_bases};
  else if constexpr (members == 0 && bases == empty_bases + 1)
    return structure_of_base<T, Count>();
  else
    return {Refusal::members_in_two_classes};
}

template <class T>
constexpr Structure structure_of() {
  if constexpr (std::is_union_v<T>)
    return {Refusal::union_member};
  else if constexpr (Complete<std::tuple_size<T>>)  // A binding would call its `get`, which may leave members out.
    return {Refusal::members_not_found};            // NOLINT(*-branch-clone)
  else if constexpr (CountByBraces<T>::succeeded)
    return counted_structure<T, CountByBraces<T>>();
  else if constexpr (CountByValues<T>::succeeded)
    return counted_structure<T, CountByValues<T>>();
  else if constexpr (CountByValues<T, AnyReference>::positions <= max_members)
    return {Refusal::reference_member};
  else
    return {Refusal::members_not_found};
}

template <class T>
inline constexpr Structure structure = structure_of<T>();

/// The type, or for a C array that of its elements, as many times as it has them.
template <class T>
auto initialisers_for() {
  if constexpr (std::is_array_v<T>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return Types<std::remove_cv_t<std::remove_all_extents_t<std::enable_if_t<I == I, T>>>...>{};  // NOLINT(misc-*)
    }
    (std::make_index_sequence<sizeof(T) / sizeof(std::remove_all_extents_t<T>)>{});
  } else {
    return Types<std::remove_cv_t<T>>{};
  }
}

/// The members of an aggregate whose `structure` has no refusal.
template <class T, class = decltype(Bindings<structure<T>.members>::types(std::declval<T&>()))>
struct Members;
template <class T, bool referable, class... Ms>
struct Members<T, MemberTypes<referable, Ms...>> : Bindings<sizeof...(Ms)> {
  using List = Types<Ms...>;
  /// Whether an existing object can be filled member by member.
  static constexpr bool writable = referable && (!std::is_const_v<Ms> && ...);
  /// The types of the values that initialise the members.
  static auto initialisers() { return (Types<>{} + ... + initialisers_for<Ms>()); }
};

template <std::size_t>
struct EmptyBase {
  template <class U>
  requires std::is_empty_v<U>
  operator U() const { return U{}; }
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wconversion"  // Each bit-field receives a value that it has held.

/// Initialises an aggregate from `source.read<E>()` for each type in turn.
template <class T, class Source, std::size_t... Base, class... Es>
auto initialise_from(Source& source, std::index_sequence<Base...>, Types<Es...>)
    -> decltype(T{EmptyBase<Base>{}..., source.template read<Es>()...}) {
  return T{EmptyBase<Base>{}..., source.template read<Es>()...};
}

#pragma GCC diagnostic pop

template <class T, class Source>
auto construct_aggregate(Source& source)
    -> decltype(initialise_from<T>(source, std::make_index_sequence<structure<T>.empty_bases>{},
                                   Members<T>::initialisers())) {
  return initialise_from<T>(source, std::make_index_sequence<structure<T>.empty_bases>{}, Members<T>::initialisers());
}

}  // namespace weft::detail
