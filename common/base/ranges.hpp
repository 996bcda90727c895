#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// Parses "0-2,5" as 0, 1, 2, 5. Returns an empty list for invalid text.
[[nodiscard]] std::vector<int> parse_ranges(std::string_view text);

/// Formats ascending numbers as ranges, such as "0-2,5". Returns "none" for an empty list.
[[nodiscard]] std::string format_ranges(const std::vector<int>& numbers);

}  // namespace weft::detail
