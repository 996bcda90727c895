#include "common/net/address.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <optional>
#include <set>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/limits.hpp"

namespace weft::detail {
namespace {

bool is_plausible_host(std::string_view host) {
  const auto is_foreign = [](char c) { return c <= ' ' || c == '/' || c == '[' || c == ']' || c == '\x7f'; };
  return !host.empty() && std::none_of(host.begin(), host.end(), is_foreign);
}

std::optional<std::string> reachable_address(const sockaddr* address) {
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return std::nullopt;
  const bool v6 = address->sa_family == AF_INET6;
  if (v6 && IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr)) return std::nullopt;
  std::array<char, NI_MAXHOST> text{};
  const socklen_t size = v6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
  if (::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) return std::nullopt;
  return text.data();
}

std::string describe(const Interface& interface) {
  if (!interface.up) return interface.name + " (down)";
  return fmt::format("{} ({})", interface.name, interface.addresses.empty() ? "no address" : interface.addresses[0]);
}

}  // namespace

Address Address::parse(std::string_view text) {
  std::string_view rest = trimmed(text);
  if (rest.starts_with("tcp://") || rest.starts_with("tls://")) rest.remove_prefix(6);
  if (const std::size_t colon = rest.rfind(':'); colon != std::string_view::npos) {
    std::string_view host = rest.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed) host = host.substr(1, host.size() - 2);
    const std::optional<std::uint16_t> port = whole_integer<std::uint16_t>(rest.substr(colon + 1));
    if (port && is_plausible_host(host) && (bracketed || host.find(':') == std::string_view::npos)) {
      return {std::string{host}, *port};
    }
  }
  throw Error{fmt::format("'{}' is not an address. Write HOST:PORT, or [IPV6]:PORT, with a port up to 65535.",
                          printable(shortened(text, 200)))};
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

PortRange PortRange::parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  const auto first = whole_integer<std::uint16_t>(trimmed(text.substr(0, colon)));
  const auto last =
      colon == std::string_view::npos ? first : whole_integer<std::uint16_t>(trimmed(text.substr(colon + 1)));
  if (!first || !last || *first > *last || (*first == 0 && *last != 0)) {
    throw Error{fmt::format(
        "'{}' is not a port or a range of ports. Write one from 1 to 65535, LOWEST:HIGHEST as in 9000:9010, or 0 for "
        "any free port.",
        printable(text))};
  }
  return {*first, *last};
}

std::string host_name() { return without_domain(full_host_name()); }

std::string full_host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

std::string without_domain(const std::string& host) {
  // A machine named by its IPv4 address has no domain to cut off.
  return host.find_first_not_of("0123456789.") == std::string::npos ? host : host.substr(0, host.find('.'));
}

bool is_loopback(std::string_view host) { return host.starts_with("127.") || host == "::1" || host == "localhost"; }

std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    throw Error{fmt::format("cannot list the network interfaces: {}. Leave --interface out.", error_text(errno))};
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, ::freeifaddrs};

  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    auto found = std::find_if(interfaces.begin(), interfaces.end(),
                              [&](const Interface& known) { return known.name == entry->ifa_name; });
    if (found == interfaces.end()) {
      const bool up = (entry->ifa_flags & IFF_UP) != 0 && (entry->ifa_flags & IFF_RUNNING) != 0;
      found = interfaces.insert(found, {entry->ifa_name, up});
    }
    if (auto address = reachable_address(entry->ifa_addr)) found->addresses.push_back(std::move(*address));
  }
  for (Interface& interface : interfaces) {
    std::stable_partition(interface.addresses.begin(), interface.addresses.end(),
                          [](const std::string& address) { return address.find(':') == std::string::npos; });
  }
  return interfaces;
}

std::string interface_address(std::string_view preferences) {
  return interface_address(preferences, list_interfaces());
}

std::string interface_address(std::string_view preferences, const std::vector<Interface>& interfaces) {
  std::vector<std::string> passed_over;
  for (const std::string& name : split(preferences, ',')) {
    const auto found =
        std::find_if(interfaces.begin(), interfaces.end(), [&](const Interface& one) { return one.name == name; });
    if (found == interfaces.end()) {
      passed_over.push_back(printable(name) + " does not exist");
    } else if (!found->up) {
      passed_over.push_back(name + " is down");
    } else if (found->addresses.empty()) {
      passed_over.push_back(name + " has no address");
    } else {
      if (!passed_over.empty()) log::warning("using the interface {}, since {}", describe(*found), joined(passed_over));
      return found->addresses.front();
    }
  }
  std::vector<std::string> existing;
  existing.reserve(interfaces.size());
  for (const Interface& interface : interfaces) existing.push_back(describe(interface));
  throw Error{fmt::format(
      "no usable network interface on {}: {}. Its interfaces are {}. Give --interface one of those, or a list of "
      "preferences such as ib0,eth0 where nodes differ.",
      host_name(), passed_over.empty() ? "none was named" : joined(passed_over), joined(existing))};
}

std::vector<std::string> own_addresses() {
  std::vector<std::string> addresses;
  std::vector<std::string> loopback;
  for (const Interface& interface : list_interfaces()) {
    if (!interface.up) continue;
    for (const std::string& address : interface.addresses) {
      (is_loopback(address) ? loopback : addresses).push_back(address);
    }
  }
  if (addresses.empty()) return {loopback.empty() ? "127.0.0.1" : loopback.front()};
  addrinfo* found = nullptr;
  if (addresses.size() == 1 || ::getaddrinfo(host_name().c_str(), nullptr, nullptr, &found) != 0) return addresses;
  std::set<std::string> named;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    if (auto address = reachable_address(entry->ai_addr)) named.insert(std::move(*address));
  }
  ::freeaddrinfo(found);
  std::stable_partition(addresses.begin(), addresses.end(),
                        [&](const std::string& address) { return named.contains(address); });
  return addresses;
}

}  // namespace weft::detail
