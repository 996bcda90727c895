#pragma once

namespace weft::detail {

/// Throws std::logic_error, which nothing in weft catches.
[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace weft::detail

/// Asserts, in every build, a condition that only a bug in weft can make false.
#define WEFT_CHECK(condition)                                 \
  (__builtin_expect(static_cast<bool>(condition), 1) ? void() \
                                                     : ::weft::detail::check_failed(#condition, __FILE__, __LINE__))
