#pragma once

#include <cuda.h>

#include <array>
#include <cstddef>
#include <string>
#include <vector>

/// The made-up node that tests/with-fake-gpus describes in WEFT_FAKE_GPU_* variables.
namespace fake {

enum class Fault { none, unavailable, hung, wrong, memory, crash, no_start };

/// A GPU or a MIG slice.
struct Gpu {
  int index = 0;  ///< The physical GPU's number, as the options of with-fake-gpus count.
  int slice = -1;
  int minor = 0;
  unsigned domain = 0, bus = 0, device = 0;
  bool reachable = true;
  std::size_t memory_bytes = 0;
  std::vector<Gpu> slices{};

  [[nodiscard]] std::array<unsigned char, 16> uuid_bytes() const;
  [[nodiscard]] std::string uuid() const;
  [[nodiscard]] std::string name() const;
  /// Returns the PCI id in CUDA's form, with capital letters.
  [[nodiscard]] std::string pci_bus_id() const;
  /// Returns the fault that the GPU has at this moment.
  [[nodiscard]] Fault fault() const;
  /// What the MPS server answers to one more request for a context.
  [[nodiscard]] CUresult mps_error() const;
  void count_health_check() const;
  /// Takes the GPU for exclusive-process mode. Returns a locked file descriptor, or -1 if another process has the GPU.
  [[nodiscard]] int lock() const;
};

/// Returns the node's GPUs in PCI order.
[[nodiscard]] const std::vector<Gpu>& physical_gpus();

/// CUDA's devices, by CUDA_DEVICE_ORDER and CUDA_VISIBLE_DEVICES as they were at the first call.
[[nodiscard]] const std::vector<const Gpu*>& devices();

/// Returns the value of an option of with-fake-gpus, such as "EXCLUSIVE", or an empty string.
[[nodiscard]] std::string option(const char* name);

[[nodiscard]] int driver_version();

}  // namespace fake
