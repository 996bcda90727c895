#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace weft::detail {

/// The decimal integer that `text` starts with, if there is one and it fits in `T`.
template <class T>
[[nodiscard]] std::optional<T> leading_integer(std::string_view text) {
  T value{};
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) return std::nullopt;
  return value;
}

/// The decimal integer that all of `text` is, if it is one and fits in `T`.
template <class T>
[[nodiscard]] std::optional<T> whole_integer(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace weft::detail
