// The stand-in for libnvidia-ml.so.1. Like the real one it ignores CUDA_VISIBLE_DEVICES and counts in PCI order.
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "tests/support/fake_gpus/node.hpp"

using fake::Gpu;

namespace {

enum Status {
  success = 0,
  uninitialized = 1,
  invalid_argument = 2,
  not_supported = 3,
  no_permission = 4,
  not_found = 6,
  insufficient_size = 7
};

struct PciInfo {
  char short_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char id[32];
};

struct MemoryInfo {
  unsigned long long total, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

std::atomic<int> users = 0;

template <class T>
Status write_result(T* to, T value) {
  if (users == 0) return uninitialized;
  *to = value;
  return success;
}

Status write_result(char* to, unsigned size, const std::string& text) {
  if (users == 0) return uninitialized;
  if (text.size() >= size) return insufficient_size;
  std::memcpy(to, text.c_str(), text.size() + 1);
  return success;
}

/// Returns `answer` for a physical GPU. Most NVML queries fail on the handle of a MIG slice.
Status unless_slice(const Gpu* gpu, Status answer) { return gpu->slice < 0 ? answer : invalid_argument; }

}  // namespace

extern "C" {

int nvmlInit_v2() {
  ++users;
  return success;
}

int nvmlShutdown() {
  if (users == 0) return uninitialized;
  --users;
  return success;
}

const char* nvmlErrorString(int status) { return status == success ? "Success" : "Failure"; }

int nvmlSystemGetDriverVersion(char* to, unsigned size) {
  return write_result(to, size, fake::driver_version() >= 13000 ? "580.00" : "525.00");
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  return write_result(count, static_cast<unsigned>(fake::physical_gpus().size()));
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Gpu** gpu) {
  if (index >= fake::physical_gpus().size()) return invalid_argument;
  return fake::physical_gpus()[index].reachable ? write_result(gpu, &fake::physical_gpus()[index]) : no_permission;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, const Gpu** gpu) {
  for (const Gpu& physical : fake::physical_gpus()) {
    if (physical.reachable && physical.uuid() == uuid) return write_result(gpu, &physical);
    for (const Gpu& slice : physical.slices) {
      if (physical.reachable && slice.uuid() == uuid) return write_result(gpu, &slice);
    }
  }
  return not_found;
}

// The stand-in knows only whether a process holds a GPU in exclusive mode, and not which process.
int nvmlDeviceGetComputeRunningProcesses_v3(const Gpu* gpu, unsigned* count, void*) {
  if (fake::option("EXCLUSIVE").empty()) return not_supported;
  const int lock = gpu->lock();
  *count = lock < 0 ? 1 : 0;
  if (lock < 0) return insufficient_size;
  ::close(lock);
  return success;
}

int nvmlDeviceGetUUID(const Gpu* gpu, char* to, unsigned size) { return write_result(to, size, gpu->uuid()); }

int nvmlDeviceGetName(const Gpu* gpu, char* to, unsigned size) { return write_result(to, size, gpu->name()); }

int nvmlDeviceGetMemoryInfo(const Gpu* gpu, MemoryInfo* memory) {
  return write_result(memory, {gpu->memory_bytes, gpu->memory_bytes, 0});
}

// As on a real node, a MIG slice has no utilization figure.
int nvmlDeviceGetUtilizationRates(const Gpu* gpu, Utilization* rates) {
  return gpu->slice < 0 ? write_result(rates, {0, 0}) : not_supported;
}

int nvmlDeviceGetSerial(const Gpu* gpu, char* to, unsigned size) {
  return unless_slice(gpu, write_result(to, size, std::to_string(1'320'000'000'000 + gpu->index)));
}

int nvmlDeviceGetVbiosVersion(const Gpu* gpu, char* to, unsigned size) {
  return unless_slice(gpu, write_result(to, size, "92.00.00.00.01"));
}

int nvmlDeviceGetMinorNumber(const Gpu* gpu, unsigned* minor) {
  return unless_slice(gpu, write_result(minor, static_cast<unsigned>(gpu->minor)));
}

int nvmlDeviceGetComputeMode(const Gpu* gpu, int* mode) {
  return unless_slice(gpu, write_result(mode, fake::option("EXCLUSIVE").empty() ? 0 : 3));
}

int nvmlDeviceGetPciInfo_v3(const Gpu* gpu, PciInfo* to) {
  PciInfo pci{{}, gpu->domain, gpu->bus, gpu->device, 0x20b010de, 0, {}};
  write_result(pci.short_id, sizeof pci.short_id, gpu->pci_bus_id());
  write_result(pci.id, sizeof pci.id, "0000" + gpu->pci_bus_id());
  return unless_slice(gpu, write_result(to, pci));
}

int nvmlDeviceGetMigMode(const Gpu* gpu, unsigned* now, unsigned* after_reset) {
  *after_reset = gpu->slices.empty() ? 0 : 1;
  return unless_slice(gpu, write_result(now, *after_reset));
}

int nvmlDeviceGetMaxMigDeviceCount(const Gpu* gpu, unsigned* count) {
  return write_result(count, gpu->slices.empty() ? 0U : 7U);
}

int nvmlDeviceGetMigDeviceHandleByIndex(const Gpu* gpu, unsigned index, const Gpu** slice) {
  return index < gpu->slices.size() ? write_result(slice, &gpu->slices[index]) : not_found;
}

}  // extern "C"
