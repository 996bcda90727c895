#pragma once

#include <string>

#include "common/net/address.hpp"
#include "common/os/process.hpp"

namespace weft::detail::dashboard {

/// The hosts between the user's machine and the dashboard.
struct Route {
  Address listening;  ///< The dashboard's address. An empty host means every interface.
  std::string node;   ///< This machine's name, with its domain if it has one.
  /// HOST or USER@HOST. If empty, it is the host from which the Slurm job was submitted, or else this machine.
  std::string login_host{};
};

/// The command that, on the user's own machine, forwards `local_port` to the dashboard.
[[nodiscard]] std::string ssh_command(const Route& route, const Environment& environment);

/// The port at the user's end of the tunnel: the dashboard's own number, unless that is a privileged port.
[[nodiscard]] std::uint16_t local_port(std::uint16_t remote_port);

}  // namespace weft::detail::dashboard
