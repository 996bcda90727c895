#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/time.hpp"

namespace weft::detail {

/// Reads "24GB" (10^9), "24GiB" or "24G" (2^30), "1.5 gib" or plain bytes. Throws Error, listing the forms.
[[nodiscard]] std::uint64_t parse_bytes(std::string_view text);

/// Reads "250ms", "30s", "5m", "1h30m", "2d" or one of Slurm's forms, in which a bare number is minutes.
/// "UNLIMITED" is `forever`. Throws Error, listing the forms.
[[nodiscard]] Duration parse_duration(std::string_view text);

/// Gives text such as "1.5 GiB".
[[nodiscard]] std::string format_bytes(std::uint64_t bytes);

/// Gives text such as "250 ms", "30 s" or "1 h 5 min".
[[nodiscard]] std::string format_duration(Duration span);

}  // namespace weft::detail
