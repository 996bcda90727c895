#include "worker/gpu/context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <thread>

#include "common/os/process.hpp"
#include "worker/gpu/nvml.hpp"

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

Card card_of(int device) {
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

/// An MPS server refuses new clients while it starts, and after one client's fault until those affected have gone.
/// That is just when a GPU is checked and its worker restarted, so the call is repeated for a while.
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

std::vector<Card> cuda_cards() {
  const int status = when_mps_is_ready([] { return driver().init(0); });
  reject_mps_error(status, "starting CUDA");
  if (status == cu::no_device) return {};
  if (status == cu::system_not_ready || status == cu::driver_mismatch || status == cu::compatibility_unsupported) {
    throw DriverUnusable{fmt::format(
        "{}. The node's driver or one of its services is at fault, not a card: tell the administrators, and use "
        "another node meanwhile.",
        cuda_error(status, "starting CUDA").what())};
  }
  check(status, "starting CUDA");
  int count = 0;
  check(driver().device_count(&count), "counting CUDA devices");
  std::vector<Card> cards;
  cards.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) cards.push_back(card_of(device_at(ordinal)));
  return cards;
}

Context::Context(std::string_view uuid) {
  const std::vector<Card> cards = cuda_cards();
  const auto card = std::ranges::find_if(cards, [&](const Card& each) { return same_uuid(each.uuid, uuid); });
  if (card == cards.end()) {
    throw cuda_error(cu::no_device, fmt::format("finding {} with CUDA_VISIBLE_DEVICES={}", uuid,
                                                environment_variable("CUDA_VISIBLE_DEVICES").value_or("")));
  }
  device_ = device_at(static_cast<int>(card - cards.begin()));
  const int status = when_mps_is_ready([this] { return driver().retain_context(&handle_, device_); });
  if (status != cu::success) {
    reject_mps_error(status, "opening the card");
    const CudaError failure =
        cuda_error(status, card->exclusive ? "opening the card in exclusive-process mode" : "opening the card");
    // A broken card gives the same error as one that is held, so the mode excuses it only if someone may hold it.
    if (card->exclusive && !failure.sticky() && !is_surely_idle(std::string{uuid})) {
      throw CardTaken{fmt::format(
          "{}. That mode lets one process use a card at a time. Start one worker for each card, and make no CUDA call "
          "in the client; `nvidia-smi` shows which process holds it.",
          failure.what())};
    }
    if (attribute(cu::attribute_compute_mode) == cu::mode_prohibited) {
      throw CardTaken{
          fmt::format("{}. Its compute mode is Prohibited, which only an administrator can change.", failure.what())};
    }
    throw CudaError{failure};
  }
  enter();
}

Context::~Context() { driver().release_context(device_); }

// If this fails, so does the next call, and that one says what it was for.
void Context::enter() const noexcept { driver().set_context(handle_); }

int Context::attribute(int which) const { return attribute_of(device_, which); }

int Context::architecture() const {
  return 10 * attribute(cu::attribute_capability_major) + attribute(cu::attribute_capability_minor);
}

std::size_t Context::free_bytes() const {
  enter();
  std::size_t free = 0;
  std::size_t total = 0;
  check(driver().memory_info(&free, &total), "reading the card's free memory");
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
