#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/os/process.hpp"

namespace weft::detail::gpu {

/// A header that a kernel's source may include. Both strings are null-terminated.
struct SourceHeader {
  const char* name;
  const char* text;
};

/// NVIDIA's run-time compiler. It is loaded by name, so weft also runs on nodes that have only the driver.
/// Architectures are numbered as in `sm_80`.
class Nvrtc {
 public:
  struct Output {
    std::string cubin;
    /// The compiler's messages, with ptxas's report of each kernel's registers, stack frame and spills.
    std::string log;
  };

  /// Throws Error unless `library` is a working NVRTC, 12 or later.
  explicit Nvrtc(const std::string& library);

  /// Returns the library paths to try, in order. `WEFT_NVRTC` replaces the default list.
  [[nodiscard]] static std::vector<std::string> search_path(const Environment& environment);

  /// Returns the first of `libraries` that works and produces code which this GPU and driver can run. `driver_version`
  /// is the newest CUDA that the driver supports, such as 12040 for 12.4. Throws Error, naming the problem with each
  /// library that exists.
  [[nodiscard]] static Nvrtc find(const std::vector<std::string>& libraries, int architecture, int driver_version);

  /// For example "NVRTC 12.4 (/usr/local/cuda/lib64/libnvrtc.so.12)".
  [[nodiscard]] std::string description() const;
  /// Identifies this build of the library, so that the cache never returns the output of another build.
  [[nodiscard]] std::string fingerprint() const;
  /// The architectures that the library can compile for, in ascending order.
  [[nodiscard]] const std::vector<int>& architectures() const { return architectures_; }

  /// Compiles the source to a cubin. Throws Error with the compiler's messages.
  [[nodiscard]] Output compile(const std::string& source, std::span<const SourceHeader> headers,
                               int architecture) const;

 private:
  template <class... Args>
  int call(const char* symbol, Args... args) const;
  /// Returns the newest supported architecture whose code runs on a GPU of `architecture`, or 0 if there is none.
  [[nodiscard]] int target_for(int architecture) const;
  [[nodiscard]] std::vector<std::string> options_for(int architecture) const;

  std::shared_ptr<void> library_;
  std::string path_;
  int major_ = 0;
  int minor_ = 0;
  std::vector<int> architectures_;
};

}  // namespace weft::detail::gpu
