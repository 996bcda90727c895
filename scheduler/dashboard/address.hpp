#pragma once

#include <optional>
#include <string_view>

#include "common/net/address.hpp"

namespace weft::detail::dashboard {

/// Reads "host:port", "[v6]:port", ":port", "port" or "host". What is left out is an empty host and port 8787;
/// "off" gives nothing. Throws Error, listing the forms.
[[nodiscard]] std::optional<Address> parse_address(std::string_view text);

}  // namespace weft::detail::dashboard
