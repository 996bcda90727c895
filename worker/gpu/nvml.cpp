#include "worker/gpu/nvml.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

namespace weft::detail::gpu {
namespace {

// Toolkits need not ship nvml.h, so the little of its ABI that we use is spelled out here.
using Handle = void*;
constexpr int success = 0;
constexpr int no_permission = 4;
constexpr int function_not_found = 13;
constexpr int mode_exclusive_process = 3;

struct PciInfo {
  std::array<char, 16> short_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> id;
};

struct MemoryInfo {
  unsigned long long total, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

class Nvml {
 public:
  Nvml() : library_{::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)} {
    if (!library_) {
      failure_ = fmt::format("NVML cannot be loaded: {}", ::dlerror());
    } else if (const int status = call("nvmlInit_v2"); status != success) {
      failure_ = fmt::format("NVML did not start: {}", words(status));
    }
  }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() {
    if (failure_.empty()) call("nvmlShutdown");
  }

  /// Unless this is empty, make no call.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  template <class... Args>
  int call(const char* symbol, Args... args) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library_, symbol));
    return function ? function(args...) : function_not_found;
  }

  /// For the calls that end in a buffer and its size. Empty on failure: many cards have no serial number, say.
  template <class... Args>
  std::string text(const char* symbol, Args... args) const {
    std::array<char, 128> buffer{};
    return call(symbol, args..., buffer.data(), unsigned{buffer.size() - 1}) == success ? buffer.data() : "";
  }

  [[nodiscard]] std::string words(int status) const {
    const auto function = reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "nvmlErrorString"));
    return fmt::format("{} (NVML error {})", function ? function(status) : "failed", status);
  }

 private:
  void* library_;
  std::string failure_;
};

/// Sets what a slice does not share with its parent.
void identify(const Nvml& nvml, Handle handle, Card& card) {
  card.uuid = nvml.text("nvmlDeviceGetUUID", handle);
  card.name = nvml.text("nvmlDeviceGetName", handle);
  MemoryInfo memory{};
  card.memory_bytes = nvml.call("nvmlDeviceGetMemoryInfo", handle, &memory) == success ? memory.total : 0;
}

Card whole_card(const Nvml& nvml, Handle handle) {
  Card card{.serial = nvml.text("nvmlDeviceGetSerial", handle),
            .vbios = nvml.text("nvmlDeviceGetVbiosVersion", handle)};
  identify(nvml, handle, card);
  if (PciInfo pci{}; nvml.call("nvmlDeviceGetPciInfo_v3", handle, &pci) == success) {
    card.pci_bus_id = fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
  }
  if (unsigned minor = 0; nvml.call("nvmlDeviceGetMinorNumber", handle, &minor) == success) {
    card.minor = static_cast<int>(minor);
  }
  int mode = 0;
  card.exclusive = nvml.call("nvmlDeviceGetComputeMode", handle, &mode) == success && mode == mode_exclusive_process;
  return card;
}

void add_card_or_slices(const Nvml& nvml, Handle handle, std::vector<Card>& cards) {
  Card card = whole_card(nvml, handle);
  unsigned mig = 0;
  unsigned mig_after_reset = 0;
  if (nvml.call("nvmlDeviceGetMigMode", handle, &mig, &mig_after_reset) != success || mig == 0) {
    if (!card.uuid.empty()) cards.push_back(card);
    return;
  }
  unsigned places = 0;
  nvml.call("nvmlDeviceGetMaxMigDeviceCount", handle, &places);
  for (unsigned place = 0; place < places; ++place) {
    Handle slice = nullptr;
    if (nvml.call("nvmlDeviceGetMigDeviceHandleByIndex", handle, place, &slice) != success) continue;  // A gap.
    identify(nvml, slice, card);
    if (!card.uuid.empty()) cards.push_back(card);
  }
}

}  // namespace

Inventory nvml_inventory() {
  const Nvml nvml;
  if (!nvml.failure().empty()) return {.notes = {nvml.failure()}};
  Inventory inventory{.driver_version = nvml.text("nvmlSystemGetDriverVersion")};
  unsigned count = 0;
  nvml.call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    Handle handle = nullptr;
    const int status = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
    if (status == success) {
      add_card_or_slices(nvml, handle, inventory.cards);
    } else if (status != no_permission) {  // That would be another job's, behind a cgroup.
      inventory.notes.push_back(fmt::format("NVML cannot reach its GPU {}: {}", index, nvml.words(status)));
    }
  }
  return inventory;
}

std::optional<unsigned> nvml_utilization(const std::string& uuid) {
  static const Nvml nvml;  // Starting it takes too long to do for each reading.
  Handle handle = nullptr;
  if (!nvml.failure().empty() || nvml.call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &handle) != success)
    return std::nullopt;
  Utilization rates{};
  return nvml.call("nvmlDeviceGetUtilizationRates", handle, &rates) == success ? std::optional{rates.gpu}
                                                                               : std::nullopt;
}

bool is_surely_idle(const std::string& uuid) {
  const Nvml nvml;
  Handle handle = nullptr;
  if (!nvml.failure().empty() || nvml.call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &handle) != success) return false;
  // Given no room for the list, the call succeeds only if the list is empty.
  unsigned room = 0;
  return nvml.call("nvmlDeviceGetComputeRunningProcesses_v3", handle, &room, Handle{}) == success;
}

}  // namespace weft::detail::gpu
