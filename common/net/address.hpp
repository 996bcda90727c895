#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// A host name or numeric address, and a port.
struct Address {
  std::string host;
  std::uint16_t port = 0;

  /// Reads "host:port" or "[v6]:port", with or without "tcp://" or "tls://". Throws Error.
  [[nodiscard]] static Address parse(std::string_view text);
  /// "host:port" or "[v6]:port".
  [[nodiscard]] std::string text() const;
};

/// The ports to try, in order. Zero stands for any free port.
struct PortRange {
  std::uint16_t first = 0;
  std::uint16_t last = 0;

  /// Reads "8786" or "9000:9010". Throws Error.
  [[nodiscard]] static PortRange parse(std::string_view text);
};

/// This machine's name, without its domain.
[[nodiscard]] std::string host_name();
[[nodiscard]] std::string full_host_name();
[[nodiscard]] std::string without_domain(const std::string& host);
[[nodiscard]] bool is_loopback(std::string_view host);

struct Interface {
  std::string name;
  bool up = false;                       ///< Switched on, and with a link.
  std::vector<std::string> addresses{};  ///< IPv4 first. Link-local IPv6 is left out: other nodes cannot name it.
};

[[nodiscard]] std::vector<Interface> list_interfaces();

/// The numeric address of the first usable interface in a comma-separated list of preferences. Logs a note when
/// that is not the first one. Throws Error, listing the interfaces that exist, when none is usable.
[[nodiscard]] std::string interface_address(std::string_view preferences);
/// The same, among the given interfaces.
[[nodiscard]] std::string interface_address(std::string_view preferences, const std::vector<Interface>& interfaces);

/// The numeric addresses at which other nodes may reach a port that listens on every interface. The one that this
/// machine's name stands for comes first. Loopback is listed only if there is nothing else.
[[nodiscard]] std::vector<std::string> own_addresses();

}  // namespace weft::detail
