#include "scheduler/dashboard/address.hpp"

#include <fmt/core.h>

#include <utility>

#include <weft/error.hpp>

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::dashboard {

std::optional<Address> parse_address(std::string_view text) {
  if (text == "off") return std::nullopt;
  std::string_view host = text;
  std::string_view port = "8787";
  if (const std::size_t colon = text.rfind(':'); colon != text.npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    port = text.substr(colon + 1);
  } else if (!text.empty() && text.find_first_not_of("-0123456789") == text.npos) {
    port = std::exchange(host, {});
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::optional<std::uint16_t> number = whole_integer<std::uint16_t>(port);
  if (!number || host.find_first_of(bracketed ? "/ " : "/ :[]") != host.npos) {
    throw Error{
        fmt::format("'{}' is not an address for the dashboard. Write HOST:PORT, :PORT, :0 for any port, or off.",
                    shortened(text, 80))};
  }
  return Address{std::string{bracketed ? host.substr(1, host.size() - 2) : host}, *number};
}

}  // namespace weft::detail::dashboard
