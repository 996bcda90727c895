#include "tests/e2e/faults/two_hosts.hpp"
#include "tests/support/skip.hpp"

#include <fcntl.h>
#include <sched.h>

#include <cerrno>
#include <system_error>

namespace e2e {
namespace {

using weft::detail::FileDescriptor;

FileDescriptor current_namespace() { return FileDescriptor{::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)}; }

FileDescriptor enter_new_namespace() {
  if (::unshare(CLONE_NEWNET) != 0) throw std::system_error{errno, std::generic_category(), "unshare"};
  return current_namespace();
}

void enter(const FileDescriptor& space) {
  if (::setns(space.get(), CLONE_NEWNET) != 0) throw std::system_error{errno, std::generic_category(), "setns"};
}

void bring_up(const std::string& device, const std::string& address, TwoHosts::Family family) {
  run_tool({"ip", "link", "set", "lo", "up"});
  if (family == TwoHosts::Family::ipv4) {
    run_tool({"ip", "address", "add", address + "/24", "dev", device});
  } else {
    run_tool({"ip", "address", "flush", "dev", "lo", "to", "127.0.0.0/8"});
    // Duplicate detection would keep the address from use for a second.
    run_tool({"ip", "address", "add", address + "/64", "dev", device, "nodad"});
  }
  run_tool({"ip", "link", "set", device, "up"});
}

}  // namespace

bool TwoHosts::possible() {
  const FileDescriptor home = current_namespace();
  try {
    enter(home);  // Find out that there is a way back before leaving.
    enter_new_namespace();
  } catch (const std::system_error& error) {
    skip(std::string{"network namespaces cannot be made here: "} + error.what());
    return false;
  }
  enter(home);
  return true;
}

TwoHosts::TwoHosts(Family family)
    : home_{current_namespace()}, far_{enter_new_namespace()}, near_{enter_new_namespace()} {
  const std::string network = family == Family::ipv4 ? "192.0.2." : "2001:db8::";
  near_address_ = network + "1";
  try {
    const std::string far_path = "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(far_.get());
    run_tool({"ip", "link", "add", "name", "near", "type", "veth", "peer", "name", "far", "netns", far_path});
    bring_up("near", near_address_, family);
    on_far_host([&] { bring_up("far", network + "2", family); });
  } catch (...) {
    enter(home_);
    throw;
  }
}

TwoHosts::~TwoHosts() { ::setns(home_.get(), CLONE_NEWNET); }

void TwoHosts::on_far_host(const std::function<void()>& action) const {
  enter(far_);
  action();
  enter(near_);
}

void TwoHosts::plug_cable(bool in) const {
  const char* policy =
      "add table inet cable;"
      "add chain inet cable input { type filter hook input priority 0; };"
      "add chain inet cable output { type filter hook output priority 0; };"
      "add rule inet cable input iifname far drop;"
      "add rule inet cable output oifname far drop";
  on_far_host([&] { run_tool({"nft", in ? "delete table inet cable" : policy}); });
}

void TwoHosts::watch_far_port(int port, const std::string& verdict) const {
  const std::string policy =
      "add table inet watch;"
      "add chain inet watch input { type filter hook input priority 0; };"
      "add rule inet watch input iifname far tcp dport " +
      std::to_string(port) + " counter " + verdict;
  on_far_host([&] { run_tool({"nft", policy}); });
}

long TwoHosts::watched_packets() const {
  std::string listing;
  on_far_host([&] { listing = run_tool({"nft", "list table inet watch"}); });
  const std::string label = "counter packets ";
  return std::stol(listing.substr(listing.find(label) + label.size()));
}

}  // namespace e2e
