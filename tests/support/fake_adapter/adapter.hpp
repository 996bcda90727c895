#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <stdexcept>

/// What the stand-in for an RDMA adapter has seen in this process. See adapter.cpp.
struct FakeAdapter {
  /// Throws unless this process has started UCX with the stand-in in LD_LIBRARY_PATH.
  static FakeAdapter& get() {
    void* library = ::dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD);
    void* adapter = library != nullptr ? ::dlsym(library, "fake_adapter") : nullptr;
    if (adapter == nullptr) throw std::runtime_error{"the stand-in adapter is not loaded. Run this case with ctest."};
    return *static_cast<FakeAdapter*>(adapter);
  }

  std::atomic<std::uint64_t> pinned_bytes{0};
  std::atomic<std::uint64_t> peak_pinned_bytes{0};
  std::atomic<std::uint64_t> registrations{0};
  std::atomic<std::uint64_t> read_only_buffers{0};
  /// The size of the registration cache in UCX's configuration.
  std::atomic<std::uint64_t> cache_limit_bytes{0};
  /// Called once UCX has been told that the memory at `start` is going, and before the kernel unmaps or replaces it.
  std::atomic<void (*)(void* start)> before_unmap{nullptr};
};

/// The most that a worker may pin, as the manual promises.
inline constexpr std::uint64_t max_pinned_bytes = std::uint64_t{100} << 20;
