#pragma once

#include <optional>
#include <string_view>

#include "common/net/address.hpp"

namespace weft::detail::dashboard {

/// Reads "host:port", "[v6]:port", ":port", "port" or "host". The host defaults to empty and the port to 8787.
/// Returns nothing for "off". For any other text, throws an Error that lists the accepted forms.
[[nodiscard]] std::optional<Address> parse_address(std::string_view text);

}  // namespace weft::detail::dashboard
