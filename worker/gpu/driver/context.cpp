#include "worker/gpu/driver/context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <thread>

#include "common/os/process.hpp"
#include "worker/gpu/driver/nvml.hpp"

namespace weft::detail::gpu {
namespace {

int device_at(int ordinal) {
  int device = 0;
  check(driver().device_at(&device, ordinal), "finding a CUDA device");
  return device;
}

int attribute_of(int device, int which) {
  int value = 0;
  check(driver().device_attribute(&value, which, device), "reading a device attribute");
  return value;
}

std::string uuid_of(int device) {
  std::array<unsigned char, 16> bytes{};
  check(driver().device_uuid(bytes.data(), device), "reading a device's UUID");
  std::string text = "GPU";
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", bytes[i]);
  }
  return text;
}

GpuInfo info_of(int device) {
  std::array<char, 256> name{};
  std::array<char, 32> pci{};
  std::size_t bytes = 0;
  check(driver().device_name(name.data(), name.size() - 1, device), "reading a device's name");
  check(driver().device_pci_bus_id(pci.data(), pci.size() - 1, device), "reading a device's PCI id");
  check(driver().device_memory(&bytes, device), "reading a device's memory size");
  for (char& c : pci) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return {.uuid = uuid_of(device),
          .name = name.data(),
          .pci_bus_id = pci.data(),
          .memory_bytes = bytes,
          .exclusive = attribute_of(device, cu::attribute_compute_mode) == cu::mode_exclusive_process};
}

/// Repeats `call` for up to ten seconds while the MPS server is not ready. The server refuses new clients while it
/// starts, and after a client's fault until the affected clients have exited. That is exactly when a GPU is checked and
/// its worker restarted.
template <class Call>
int when_mps_is_ready(Call call) {
  const Time deadline = Clock::now() + std::chrono::seconds{10};
  int status = call();
  for (; status == cu::mps_server_not_ready && Clock::now() < deadline; status = call())
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
  return status;
}

void reject_mps_error(int status, std::string_view action) {
  if (!is_mps_error(status)) return;
  throw DriverUnusable{fmt::format(
      "{}. The node's Multi-Process Service (MPS) turned this process away, and the GPU is not at fault. Start fewer "
      "CUDA processes on it, or ask the administrators to check the MPS server.",
      cuda_error(status, action).what())};
}

}  // namespace

std::vector<GpuInfo> cuda_gpus() {
  const int status = when_mps_is_ready([] { return driver().init(0); });
  reject_mps_error(status, "starting CUDA");
  if (status == cu::no_device) return {};
  if (status == cu::system_not_ready || status == cu::driver_mismatch || status == cu::compatibility_unsupported) {
    throw DriverUnusable{fmt::format(
        "{}. The node's driver or one of its services is at fault, not a GPU: tell the administrators, and use "
        "another node meanwhile.",
        cuda_error(status, "starting CUDA").what())};
  }
  check(status, "starting CUDA");
  int count = 0;
  check(driver().device_count(&count), "counting CUDA devices");
  std::vector<GpuInfo> gpus;
  gpus.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) gpus.push_back(info_of(device_at(ordinal)));
  return gpus;
}

Context::Context(std::string_view uuid) {
  const std::vector<GpuInfo> gpus = cuda_gpus();
  const auto gpu = std::ranges::find_if(gpus, [&](const GpuInfo& each) { return same_uuid(each.uuid, uuid); });
  if (gpu == gpus.end()) {
    throw cuda_error(cu::no_device, fmt::format("finding {} with CUDA_VISIBLE_DEVICES={}", uuid,
                                                environment_variable("CUDA_VISIBLE_DEVICES").value_or("")));
  }
  device_ = device_at(static_cast<int>(gpu - gpus.begin()));
  const int status = when_mps_is_ready([this] { return driver().retain_context(&handle_, device_); });
  if (status != cu::success) {
    reject_mps_error(status, "opening the GPU");
    const CudaError failure =
        cuda_error(status, gpu->exclusive ? "opening the GPU in exclusive-process mode" : "opening the GPU");
    // A faulty GPU gives the same error as one that another process holds. So exclusive mode explains the error only if
    // some process may be using the GPU.
    if (gpu->exclusive && !failure.sticky() && !is_surely_idle(std::string{uuid})) {
      throw GpuUnavailable{fmt::format(
          "{}. That mode lets one process use a GPU at a time. Start one worker for each GPU, and make no CUDA call "
          "in the client; `nvidia-smi` shows which process holds it.",
          failure.what())};
    }
    if (attribute(cu::attribute_compute_mode) == cu::mode_prohibited) {
      throw GpuUnavailable{
          fmt::format("{}. Its compute mode is Prohibited, which only an administrator can change.", failure.what())};
    }
    throw CudaError{failure};
  }
  enter();
}

Context::~Context() { driver().release_context(device_); }

// A failure is ignored here, since the next driver call fails too and gives a more useful message.
void Context::enter() const noexcept { driver().set_context(handle_); }

int Context::attribute(int which) const { return attribute_of(device_, which); }

int Context::architecture() const {
  return 10 * attribute(cu::attribute_capability_major) + attribute(cu::attribute_capability_minor);
}

std::size_t Context::free_bytes() const {
  enter();
  std::size_t free = 0;
  std::size_t total = 0;
  check(driver().memory_info(&free, &total), "reading the GPU's free memory");
  return free;
}

OwnedStream make_stream(unsigned flags) {
  Stream stream = nullptr;
  check(driver().create_stream(&stream, flags), "creating a stream");
  return OwnedStream{stream};
}

Event make_event(unsigned flags) {
  CUevent_st* event = nullptr;
  check(driver().create_event(&event, flags | cu::event_without_timing), "creating an event");
  return Event{event};
}

PinnedBytes make_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(driver().allocate_pinned(&memory, bytes, 0), "allocating pinned host memory");
  return PinnedBytes{static_cast<std::byte*>(memory)};
}

}  // namespace weft::detail::gpu
