#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "worker/gpu/context.hpp"
#include "worker/gpu/cubin_cache.hpp"
#include "worker/gpu/module.hpp"
#include "worker/gpu/nvrtc.hpp"

namespace weft::detail::gpu {

/// How a worker runs the kernels of arrays.
struct KernelStatus {
  std::string compiler{};  ///< Empty if every kernel is interpreted.
  std::string problem{};   ///< Why some or all are interpreted against the user's wish, with the fix.
  std::uint64_t compiled = 0;
  std::uint64_t from_disk = 0;
  std::uint64_t interpreted = 0;  ///< Kernels for which the compiler was there, but was of no use.
};

/// Turns CUDA source into modules for one GPU, through NVRTC and the cache on disk. NVRTC is looked for at the first
/// use, so a program without arrays never loads it. It is thread-safe once `is_available` has returned.
class KernelCompiler {
 public:
  struct Settings {
    /// Called at the first use. An empty path means no cache on disk.
    std::function<std::string()> cache_folder = [] { return std::string{}; };
    std::function<void()> status_changed = [] {};
  };

  KernelCompiler(const Context& context, Settings settings) : context_{context}, settings_{std::move(settings)} {}

  /// False if there is no suitable NVRTC, or `WEFT_NVRTC` is `off`.
  [[nodiscard]] bool is_available();

  /// The compiler must be available. Throws Error if the source does not compile, and CudaError if it does not load.
  [[nodiscard]] std::unique_ptr<Module> build(const std::string& source, std::span<const SourceHeader> headers);

  /// Records that a kernel is left to the interpreter. A `fault` that is not empty is reported to the user.
  void note_interpreted(const std::string& fault);

  /// Nothing before the first use.
  [[nodiscard]] std::optional<KernelStatus> status() const;

 private:
  void open_cache();
  void update_status(const std::function<void(KernelStatus&)>& change);

  const Context& context_;
  Settings settings_;
  std::optional<Nvrtc> nvrtc_;
  std::optional<CubinCache> cache_;
  mutable std::mutex status_mutex_;
  std::optional<KernelStatus> status_;
};

/// What a worker on this GPU would report before its first kernel. For a probe process.
[[nodiscard]] KernelStatus try_kernel_compiler(const std::string& uuid);

}  // namespace weft::detail::gpu
