#pragma once

#include <string>
#include <string_view>

#include "tests/support/fake_gpus/engine.hpp"

namespace fake {

/// The start of a fatbin. The stand-in for NVRTC puts one with a magic number of its own before a shared library.
struct ImageHeader {
  std::uint32_t magic;
  std::uint16_t version, bytes;
  std::uint64_t payload_bytes;
};
inline constexpr std::uint32_t host_image_magic = 0x74736f68;

/// Kernels that the stand-in for NVRTC has compiled for the host. Each has one parameter. For a kernel NAME, the
/// library has a function NAME_on_host that takes the parameter's address, and its size in NAME_parameter_bytes.
class HostModule {
 public:
  explicit HostModule(std::string_view shared_library);
  HostModule(const HostModule&) = delete;
  HostModule& operator=(const HostModule&) = delete;
  ~HostModule();

  [[nodiscard]] bool has(const std::string& kernel) const;
  /// Returns the work that runs `kernel`. The parameter is copied at once, as in a real launch.
  [[nodiscard]] Work bind(const std::string& kernel, std::uint64_t blocks, unsigned block_threads,
                          const void* parameter) const;

 private:
  /// The library's file. It stays open, or the loader would mistake the next library with the same descriptor number
  /// for this one.
  int file_;
  void* library_;
};

}  // namespace fake
