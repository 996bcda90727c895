#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// `text` with control characters written as \xNN, and each line end replaced by `newline`.
[[nodiscard]] std::string printable(std::string_view text, std::string_view newline = "\\n");

/// `text`, cut to about `limit` bytes, at a character boundary and with a mark, if it is longer.
[[nodiscard]] std::string shortened(std::string_view text, std::size_t limit);

[[nodiscard]] std::string_view trimmed(std::string_view text);

/// The trimmed, non-empty parts of `text`.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);

[[nodiscard]] std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// A count with its noun: "1 worker", "2 workers".
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);

/// A C++ symbol or type name as it is written in source, or unchanged if it is not mangled.
[[nodiscard]] std::string demangled(const std::string& name);

}  // namespace weft::detail
