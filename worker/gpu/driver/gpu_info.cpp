#include "worker/gpu/driver/gpu_info.hpp"

#include <fmt/core.h>

namespace weft::detail::gpu {
namespace {

std::string_view or_unknown(std::string_view text) { return text.empty() ? "unknown" : text; }

}  // namespace

std::string GpuInfo::text() const { return fmt::format("{} ({}, PCI {})", name, uuid, or_unknown(pci_bus_id)); }

std::string Quarantine::report() const {
  return fmt::format(
      "a GPU on {0} failed its health check and is quarantined. Send this to the cluster's administrators:\n"
      "  host:   {0}\n  name:   {1}\n  UUID:   {2}\n  PCI id: {3}\n  serial: {4}\n  VBIOS:  {5}\n  error:  {6}\n"
      "To avoid the node meanwhile, submit with --exclude={0}.",
      host, or_unknown(gpu.name), gpu.uuid, or_unknown(gpu.pci_bus_id), or_unknown(gpu.serial), or_unknown(gpu.vbios),
      reason);
}

bool same_uuid(std::string_view one, std::string_view other) {
  constexpr std::size_t prefix = std::string_view{"GPU-"}.size();
  return one.size() > prefix && other.size() > prefix && one.substr(prefix) == other.substr(prefix);
}

}  // namespace weft::detail::gpu
