#pragma once

#include <string>

#include "common/net/address.hpp"
#include "common/os/process.hpp"

namespace weft::detail::dashboard {

struct Route {
  Address listening;         ///< An empty host means every interface.
  std::string node;          ///< This machine's name, with its domain if it has one.
  std::string login_host{};  ///< With or without "user@". Empty: where the job was submitted, or else this machine.
};

/// The command that, on the user's own machine, forwards `local_port` to the dashboard.
[[nodiscard]] std::string ssh_command(const Route& route, const Environment& environment);

/// The same number as on the cluster, unless only root could take it.
[[nodiscard]] std::uint16_t local_port(std::uint16_t remote_port);

}  // namespace weft::detail::dashboard
