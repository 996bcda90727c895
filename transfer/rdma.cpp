#include "transfer/rdma.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail::transfer {
namespace {

// UCX locks tens of MiB for its own queues, and up to 100 MiB for the chunks that are or were in flight.
constexpr std::uint64_t min_lockable_bytes = std::uint64_t{256} << 20;

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::vector<std::filesystem::path> entries{std::filesystem::directory_iterator{folder, ignored}, {}};
  std::ranges::sort(entries);
  return entries;
}

}  // namespace

std::uint64_t raise_lockable_memory() {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_MEMLOCK, &raised) == 0 ? limit.rlim_max : limit.rlim_cur;
}

RdmaStatus inspect_rdma(const std::filesystem::path& root, std::uint64_t lockable_bytes) {
  std::vector<std::string> idle_ports;
  bool active = false;
  const auto adapters = entries_of(root / "sys/class/infiniband");
  for (const auto& adapter : adapters) {
    for (const auto& port : entries_of(adapter / "ports")) {
      const std::string text = read_system_file(port / "state");  // For example "4: ACTIVE".
      const std::string_view state = trimmed(std::string_view{text}.substr(text.find(':') + 1));
      active |= state == "ACTIVE";
      idle_ports.push_back(fmt::format("{}:{} is {}", adapter.filename().string(), port.filename().string(), state));
    }
  }
  std::vector<std::string> problems;
  if (adapters.empty())
    problems.emplace_back("this node has no RDMA adapter (/sys/class/infiniband lists none)");
  else if (!active)
    problems.push_back(fmt::format("no port of an RDMA adapter is active ({})", joined(idle_ports)));
  if (lockable_bytes < min_lockable_bytes) {
    problems.push_back(
        fmt::format("`ulimit -l` is {}, and RDMA needs at least {}{}", lockable_bytes >> 10, min_lockable_bytes >> 10,
                    active ? ". Submit with --propagate=NONE, or ask an administrator to make it unlimited" : ""));
  }
  return {active, joined(problems, "; ")};
}

std::vector<std::string> rdma_devices(const std::vector<Ucx::Resource>& resources) {
  std::vector<std::string> devices;
  for (const auto& [transport, device] : resources) {
    const bool rdma = transport.starts_with("rc") || transport.starts_with("dc") || transport.starts_with("srd");
    if (rdma && std::ranges::find(devices, device) == devices.end()) devices.push_back(device);
  }
  return devices;
}

}  // namespace weft::detail::transfer
