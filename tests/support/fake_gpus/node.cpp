#include "tests/support/fake_gpus/node.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <tuple>

namespace fake {
namespace {

std::vector<std::string> entries(const std::string& list) {
  std::vector<std::string> result;
  std::istringstream text{list};
  for (std::string entry; std::getline(text, entry, ',');) result.push_back(entry);
  return result;
}

long number(const char* name, long otherwise) { return option(name).empty() ? otherwise : std::stol(option(name)); }

bool option_lists(const char* name, int index) {
  return std::ranges::count(entries(option(name)), std::to_string(index)) > 0;
}

std::string state_file(const Gpu& gpu, const char* kind) { return option("STATE") + "/" + gpu.uuid() + kind; }

std::vector<Gpu> make_physical_gpus() {
  const std::vector<std::string> ids = entries(option("PCI"));
  std::vector<Gpu> result;
  for (int index = 0; index < number("COUNT", 0); ++index) {
    // The first four GPUs have the PCI buses of those in tests/unit/worker/gpu/topologies/zen2-4xa100.xml.
    Gpu physical{.index = index,
                 .bus = static_cast<unsigned>(index < 4 ? 0x01 + 0x40 * index : 0xd0 + index),
                 .reachable = option("CONFINE").empty() || option_lists("CONFINE", index),
                 .memory_bytes = static_cast<std::size_t>(number("MEMORY", 4096)) << 20};
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): only tests write it.
    if (!ids.empty()) std::sscanf(ids.at(index).c_str(), "%x:%x:%x", &physical.domain, &physical.bus, &physical.device);
    std::vector<Gpu> slices(number("MIG", 0), physical);
    for (std::size_t i = 0; i < slices.size(); ++i) {
      slices[i].slice = static_cast<int>(i);
      slices[i].memory_bytes /= slices.size();
    }
    physical.slices = std::move(slices);
    result.push_back(std::move(physical));
  }
  std::ranges::sort(result, {},
                    [](const Gpu& physical) { return std::tie(physical.domain, physical.bus, physical.device); });
  for (std::size_t i = 0; i < result.size(); ++i) result[i].minor = static_cast<int>(i);
  return result;
}

const Gpu* look_up(const std::string& entry, const std::vector<const Gpu*>& counted) {
  std::vector<const Gpu*> matches;
  for (std::size_t i = 0; i < counted.size(); ++i) {
    if (entry == std::to_string(i) || (entry.size() > 4 && counted[i]->uuid().starts_with(entry)))
      matches.push_back(counted[i]);
    for (const Gpu& slice : counted[i]->slices) {
      if (entry.size() > 4 && slice.uuid().starts_with(entry)) matches.push_back(&slice);
    }
  }
  return matches.size() == 1 ? matches.front() : nullptr;
}

std::vector<const Gpu*> make_devices() {
  std::vector<const Gpu*> counted;
  for (const Gpu& physical : physical_gpus()) {
    if (physical.reachable) counted.push_back(&physical);
  }
  const char* order = std::getenv("CUDA_DEVICE_ORDER");
  if (!order || std::strcmp(order, "PCI_BUS_ID") != 0) {
    std::ranges::sort(counted, {}, &Gpu::index);
    if (!option("REVERSE_CUDA").empty()) std::ranges::reverse(counted);
  }
  std::vector<const Gpu*> shown = counted;
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    shown.clear();
    for (const std::string& entry : entries(visible)) {
      const Gpu* gpu = look_up(entry, counted);
      if (!gpu) break;
      shown.push_back(gpu);
    }
  }
  // A process gets one MIG slice, however many it is shown.
  if (shown.empty() || option("MIG").empty()) return shown;
  return {shown.front()->slices.empty() ? shown.front() : &shown.front()->slices.front()};
}

}  // namespace

std::array<unsigned char, 16> Gpu::uuid_bytes() const {
  std::array<unsigned char, 16> bytes{0xfa, 0x4e, static_cast<unsigned char>(slice + 1),
                                      static_cast<unsigned char>(index / 10 * 16 + index % 10)};
  for (std::size_t i = 4; i < bytes.size(); ++i) bytes[i] = static_cast<unsigned char>(17 * i + 29 * index);
  return bytes;
}

std::string Gpu::uuid() const {
  std::string text = slice < 0 ? "GPU-" : "MIG-";
  for (const unsigned char byte : uuid_bytes()) {
    text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  for (const std::size_t dash : {12, 17, 22, 27}) text.insert(dash, 1, '-');
  return text;
}

std::string Gpu::name() const { return slice < 0 ? "Fake GPU" : "Fake GPU MIG 1g"; }

std::string Gpu::pci_bus_id() const {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%04X:%02X:%02X.0", domain, bus, device);
  return text.data();
}

Fault Gpu::fault() const {
  if (!option_lists("FAULTY", index)) return Fault::none;
  if (const std::string file = option("SICK_FILE"); !file.empty() && ::access(file.c_str(), F_OK) != 0)
    return Fault::none;
  struct stat checks {};
  if (!option("SICK_AFTER").empty()) ::stat(state_file(*this, ".checks").c_str(), &checks);
  if (checks.st_size <= number("SICK_AFTER", -1)) return Fault::none;
  const std::string kind = option("FAULT");
  if (kind == "hung") return Fault::hung;
  if (kind == "wrong") return Fault::wrong;
  if (kind == "memory") return Fault::memory;
  if (kind == "crash") return Fault::crash;
  return kind == "no-start" ? Fault::no_start : Fault::unavailable;
}

CUresult Gpu::mps_error() const {
  const std::vector<std::string> answers = entries(option("MPS_ERRORS"));
  static std::size_t requests = 0;
  return requests < answers.size() ? static_cast<CUresult>(std::stoi(answers[requests++])) : CUDA_SUCCESS;
}

void Gpu::count_health_check() const {
  if (option("SICK_AFTER").empty()) return;
  if (std::FILE* file = std::fopen(state_file(*this, ".checks").c_str(), "a")) {
    std::fputc('.', file);
    std::fclose(file);
  }
}

int Gpu::lock() const {
  const int file = ::open(state_file(*this, ".lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
  if (::flock(file, LOCK_EX | LOCK_NB) == 0) return file;
  ::close(file);
  return -1;
}

// This list, like the stand-ins' other global state, is never destroyed, since stream threads may still run while the
// process exits.
const std::vector<Gpu>& physical_gpus() {
  static const auto* const all = new std::vector<Gpu>{make_physical_gpus()};
  return *all;
}

const std::vector<const Gpu*>& devices() {
  static const auto* const all = new std::vector<const Gpu*>{make_devices()};
  return *all;
}

std::string option(const char* name) {
  const char* value = std::getenv((std::string{"WEFT_FAKE_GPU_"} + name).c_str());
  return value ? value : "";
}

int driver_version() {
  int major = 0;
  int minor = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): only tests write it.
  return std::sscanf(option("DRIVER").c_str(), "%d.%d", &major, &minor) == 2 ? 1000 * major + 10 * minor : CUDA_VERSION;
}

}  // namespace fake
