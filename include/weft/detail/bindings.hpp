#pragma once

#include <cstddef>

#include <weft/detail/traits.hpp>

/// A structured binding for each number of members. C++20 cannot bind a pack, so macros write them out.
namespace weft::detail {

inline constexpr std::size_t max_members = 128;

/// `referable` is false if a member is a bit-field or is packed, so that no reference can be bound to it.
template <bool referable, class... Ts>
struct MemberTypes {};

template <class... Ts>
void refer_to(Ts&...);

template <std::size_t count>
struct Bindings;

template <>
struct Bindings<0> {
  /// Whether `count` empty braces, and then one object of each type in `Next`, initialise a `T`.
  template <class T, class... Next>
  static constexpr bool initialise = requires {
    T{Next{}...};
  };
  template <class T>
  static MemberTypes<true> types(T&);
  /// Calls `visitor(members...)`.
  template <class T, class Visitor>
  static void visit(T&, Visitor&& visitor) {
    visitor();
  }
};

// Before version 16, Clang does not let a requirement name a binding. There a struct with bit-fields does not compile.
#if defined(__clang__) && __clang_major__ < 16
#define WEFT_DETAIL_REFERABLE(...) true
#else
#define WEFT_DETAIL_REFERABLE(...) \
  requires { detail::refer_to(__VA_ARGS__); }
#endif

// A list of names is some whole rows of eight, and then a last row of one to eight.
// clang-format off
#define WEFT_DETAIL_LAST_1(f, row) f(row##_1)
#define WEFT_DETAIL_LAST_2(f, row) WEFT_DETAIL_LAST_1(f, row), f(row##_2)
#define WEFT_DETAIL_LAST_3(f, row) WEFT_DETAIL_LAST_2(f, row), f(row##_3)
#define WEFT_DETAIL_LAST_4(f, row) WEFT_DETAIL_LAST_3(f, row), f(row##_4)
#define WEFT_DETAIL_LAST_5(f, row) WEFT_DETAIL_LAST_4(f, row), f(row##_5)
#define WEFT_DETAIL_LAST_6(f, row) WEFT_DETAIL_LAST_5(f, row), f(row##_6)
#define WEFT_DETAIL_LAST_7(f, row) WEFT_DETAIL_LAST_6(f, row), f(row##_7)
#define WEFT_DETAIL_LAST_8(f, row) WEFT_DETAIL_LAST_7(f, row), f(row##_8)
#define WEFT_DETAIL_ROWS_0(f)
#define WEFT_DETAIL_ROWS_1(f) WEFT_DETAIL_ROWS_0(f) WEFT_DETAIL_LAST_8(f, r1),
#define WEFT_DETAIL_ROWS_2(f) WEFT_DETAIL_ROWS_1(f) WEFT_DETAIL_LAST_8(f, r2),
#define WEFT_DETAIL_ROWS_3(f) WEFT_DETAIL_ROWS_2(f) WEFT_DETAIL_LAST_8(f, r3),
#define WEFT_DETAIL_ROWS_4(f) WEFT_DETAIL_ROWS_3(f) WEFT_DETAIL_LAST_8(f, r4),
#define WEFT_DETAIL_ROWS_5(f) WEFT_DETAIL_ROWS_4(f) WEFT_DETAIL_LAST_8(f, r5),
#define WEFT_DETAIL_ROWS_6(f) WEFT_DETAIL_ROWS_5(f) WEFT_DETAIL_LAST_8(f, r6),
#define WEFT_DETAIL_ROWS_7(f) WEFT_DETAIL_ROWS_6(f) WEFT_DETAIL_LAST_8(f, r7),
#define WEFT_DETAIL_ROWS_8(f) WEFT_DETAIL_ROWS_7(f) WEFT_DETAIL_LAST_8(f, r8),
#define WEFT_DETAIL_ROWS_9(f) WEFT_DETAIL_ROWS_8(f) WEFT_DETAIL_LAST_8(f, r9),
#define WEFT_DETAIL_ROWS_10(f) WEFT_DETAIL_ROWS_9(f) WEFT_DETAIL_LAST_8(f, r10),
#define WEFT_DETAIL_ROWS_11(f) WEFT_DETAIL_ROWS_10(f) WEFT_DETAIL_LAST_8(f, r11),
#define WEFT_DETAIL_ROWS_12(f) WEFT_DETAIL_ROWS_11(f) WEFT_DETAIL_LAST_8(f, r12),
#define WEFT_DETAIL_ROWS_13(f) WEFT_DETAIL_ROWS_12(f) WEFT_DETAIL_LAST_8(f, r13),
#define WEFT_DETAIL_ROWS_14(f) WEFT_DETAIL_ROWS_13(f) WEFT_DETAIL_LAST_8(f, r14),
#define WEFT_DETAIL_ROWS_15(f) WEFT_DETAIL_ROWS_14(f) WEFT_DETAIL_LAST_8(f, r15),
#define WEFT_DETAIL_LIST(f, rows, last) WEFT_DETAIL_ROWS_##rows(f) WEFT_DETAIL_LAST_##last(f, m)
#define WEFT_DETAIL_NAME(member) member
#define WEFT_DETAIL_BRACES(member) {}

#define WEFT_DETAIL_BINDINGS(rows, last)                                                                       \
  template <>                                                                                                  \
  struct Bindings<8 * (rows) + (last)> {                                                                       \
    template <class T, class... Next>                                                                          \
    static constexpr bool initialise = requires { T{WEFT_DETAIL_LIST(WEFT_DETAIL_BRACES, rows, last), Next{}...}; }; \
    template <class T>                                                                                         \
    static auto types(T& value) {                                                                              \
      auto& [WEFT_DETAIL_LIST(WEFT_DETAIL_NAME, rows, last)] = value;                                          \
      constexpr bool referable = WEFT_DETAIL_REFERABLE(WEFT_DETAIL_LIST(WEFT_DETAIL_NAME, rows, last));        \
      return MemberTypes<referable, WEFT_DETAIL_LIST(decltype, rows, last)>{};                                 \
    }                                                                                                          \
    template <class T, class Visitor>                                                                          \
    static void visit(T& value, Visitor&& visitor) {                                                           \
      auto& [WEFT_DETAIL_LIST(WEFT_DETAIL_NAME, rows, last)] = value;                                          \
      visitor(WEFT_DETAIL_LIST(WEFT_DETAIL_NAME, rows, last));                                                 \
    }                                                                                                          \
  };
#define WEFT_DETAIL_ROW(rows)                                                                                  \
  WEFT_DETAIL_BINDINGS(rows, 1) WEFT_DETAIL_BINDINGS(rows, 2) WEFT_DETAIL_BINDINGS(rows, 3)                    \
  WEFT_DETAIL_BINDINGS(rows, 4) WEFT_DETAIL_BINDINGS(rows, 5) WEFT_DETAIL_BINDINGS(rows, 6)                    \
  WEFT_DETAIL_BINDINGS(rows, 7) WEFT_DETAIL_BINDINGS(rows, 8)

WEFT_DETAIL_ROW(0) WEFT_DETAIL_ROW(1) WEFT_DETAIL_ROW(2) WEFT_DETAIL_ROW(3)
WEFT_DETAIL_ROW(4) WEFT_DETAIL_ROW(5) WEFT_DETAIL_ROW(6) WEFT_DETAIL_ROW(7)
WEFT_DETAIL_ROW(8) WEFT_DETAIL_ROW(9) WEFT_DETAIL_ROW(10) WEFT_DETAIL_ROW(11)
WEFT_DETAIL_ROW(12) WEFT_DETAIL_ROW(13) WEFT_DETAIL_ROW(14) WEFT_DETAIL_ROW(15)
// clang-format on

}  // namespace weft::detail
