#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail {

/// All of a small file such as those of /proc and /sys. Empty if it cannot be read.
[[nodiscard]] std::string read_system_file(const std::string& path);

/// The number on the line that starts with `key`, in a file of "key value" lines.
[[nodiscard]] std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key);

}  // namespace weft::detail
