#include "scheduler/dashboard/tunnel.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>

#include "common/os/shell.hpp"

namespace weft::detail::dashboard {
namespace {

// Environment variables are tried first, because getpwuid_r may ask a directory server, which can take seconds.
std::string user_name(const Environment& environment) {
  for (const char* variable : {"SLURM_JOB_USER", "USER", "LOGNAME"}) {
    if (const std::optional<std::string> name = environment_variable(environment, variable)) return *name;
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  ::getpwuid_r(::getuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : "";
}

}  // namespace

std::uint16_t local_port(std::uint16_t remote_port) { return remote_port < 1024 ? 8787 : remote_port; }

std::string ssh_command(const Route& route, const Environment& environment) {
  const std::string node = without_domain(route.node);
  const std::string submit_host = environment_variable(environment, "SLURM_SUBMIT_HOST").value_or(node);
  const std::string given = !route.login_host.empty() ? route.login_host
                            : submit_host == node     ? route.node
                                                      : submit_host;
  const std::size_t at = given.rfind('@');
  const std::string login_host = at == std::string::npos ? given : given.substr(at + 1);
  const std::string user = at == std::string::npos ? user_name(environment) : given.substr(0, at);
  const auto account = [&](const std::string& host) { return shell_word(user.empty() ? host : user + "@" + host); };

  const Address target{route.listening.host.empty() ? node : route.listening.host, route.listening.port};
  const std::string forward = shell_word(fmt::format("{}:{}", local_port(target.port), target.text()));
  // A port on loopback can only be reached by logging in to its own node.
  if (is_loopback(target.host) && without_domain(login_host) != node)
    return fmt::format("ssh -N -L {} -J {} {}", forward, account(login_host), account(node));
  return fmt::format("ssh -N -L {} {}", forward, account(login_host));
}

}  // namespace weft::detail::dashboard
