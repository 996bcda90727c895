#include "worker/gpu/driver/nvml.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

namespace weft::detail::gpu {
namespace {

// A toolkit need not include nvml.h, so the small part of NVML's ABI that weft uses is declared here.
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

/// A session with NVML, which is loaded at run time.
class Nvml {
 public:
  Nvml() : library_{::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)} {
    if (!library_) {
      failure_ = fmt::format("NVML cannot be loaded: {}", ::dlerror());
    } else if (const int status = call("nvmlInit_v2"); status != success) {
      failure_ = fmt::format("NVML did not start: {}", error_string(status));
    }
  }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() {
    if (failure_.empty()) call("nvmlShutdown");
  }

  /// Why NVML is unavailable. No other method may be called unless this is empty.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  template <class... Args>
  int call(const char* symbol, Args... args) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library_, symbol));
    return function ? function(args...) : function_not_found;
  }

  /// Makes a call whose last parameters are a buffer and its size, and returns the string. Returns an empty string on
  /// failure, which is normal: many GPUs have no serial number.
  template <class... Args>
  std::string text(const char* symbol, Args... args) const {
    std::array<char, 128> buffer{};
    return call(symbol, args..., buffer.data(), unsigned{buffer.size() - 1}) == success ? buffer.data() : "";
  }

  [[nodiscard]] std::string error_string(int status) const {
    const auto function = reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "nvmlErrorString"));
    return fmt::format("{} (NVML error {})", function ? function(status) : "failed", status);
  }

 private:
  void* library_;
  std::string failure_;
};

/// Fills in the fields in which a MIG slice differs from its parent GPU.
void identify(const Nvml& nvml, Handle handle, GpuInfo& gpu) {
  gpu.uuid = nvml.text("nvmlDeviceGetUUID", handle);
  gpu.name = nvml.text("nvmlDeviceGetName", handle);
  MemoryInfo memory{};
  gpu.memory_bytes = nvml.call("nvmlDeviceGetMemoryInfo", handle, &memory) == success ? memory.total : 0;
}

GpuInfo physical_gpu(const Nvml& nvml, Handle handle) {
  GpuInfo gpu{.serial = nvml.text("nvmlDeviceGetSerial", handle),
              .vbios = nvml.text("nvmlDeviceGetVbiosVersion", handle)};
  identify(nvml, handle, gpu);
  if (PciInfo pci{}; nvml.call("nvmlDeviceGetPciInfo_v3", handle, &pci) == success) {
    gpu.pci_bus_id = fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
  }
  if (unsigned minor = 0; nvml.call("nvmlDeviceGetMinorNumber", handle, &minor) == success) {
    gpu.minor = static_cast<int>(minor);
  }
  int mode = 0;
  gpu.exclusive = nvml.call("nvmlDeviceGetComputeMode", handle, &mode) == success && mode == mode_exclusive_process;
  return gpu;
}

void add_gpu_or_slices(const Nvml& nvml, Handle handle, std::vector<GpuInfo>& gpus) {
  GpuInfo gpu = physical_gpu(nvml, handle);
  unsigned mig = 0;
  unsigned mig_after_reset = 0;
  if (nvml.call("nvmlDeviceGetMigMode", handle, &mig, &mig_after_reset) != success || mig == 0) {
    if (!gpu.uuid.empty()) gpus.push_back(gpu);
    return;
  }
  unsigned max_slices = 0;
  nvml.call("nvmlDeviceGetMaxMigDeviceCount", handle, &max_slices);
  for (unsigned index = 0; index < max_slices; ++index) {
    Handle slice = nullptr;
    // Slice indices may have gaps.
    if (nvml.call("nvmlDeviceGetMigDeviceHandleByIndex", handle, index, &slice) != success) continue;
    identify(nvml, slice, gpu);
    if (!gpu.uuid.empty()) gpus.push_back(gpu);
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
      add_gpu_or_slices(nvml, handle, inventory.gpus);
    } else if (status != no_permission) {  // A cgroup denies access to other jobs' GPUs.
      inventory.notes.push_back(fmt::format("NVML cannot reach its GPU {}: {}", index, nvml.error_string(status)));
    }
  }
  return inventory;
}

std::optional<unsigned> nvml_utilization(const std::string& uuid) {
  static const Nvml nvml;  // NVML is kept open, since starting it for each reading would be too slow.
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
  unsigned capacity = 0;
  return nvml.call("nvmlDeviceGetComputeRunningProcesses_v3", handle, &capacity, Handle{}) == success;
}

}  // namespace weft::detail::gpu
