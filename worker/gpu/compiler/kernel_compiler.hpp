#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "worker/gpu/compiler/cubin_cache.hpp"
#include "worker/gpu/compiler/nvrtc.hpp"
#include "worker/gpu/driver/context.hpp"
#include "worker/gpu/driver/module.hpp"

namespace weft::detail::gpu {

/// How a worker runs the kernels of arrays.
struct KernelStatus {
  std::string compiler{};  ///< Describes the NVRTC in use. Empty if every kernel is interpreted.
  std::string problem{};   ///< Why kernels are interpreted although the user did not ask for that, and the fix.
  std::uint64_t compiled = 0;
  std::uint64_t from_disk = 0;
  std::uint64_t interpreted = 0;  ///< Kernels that are interpreted although NVRTC is available.
};

/// Turns CUDA source into modules for one GPU, through NVRTC and the cache on disk. NVRTC is looked for at the first
/// use, so a program without arrays never loads it. It is thread-safe once `is_available` has returned.
class KernelCompiler {
 public:
  struct Settings {
    /// Returns the folder of the cache on disk, or an empty string for no cache. Called at the first use.
    std::function<std::string()> cache_folder = [] { return std::string{}; };
    std::function<void()> status_changed = [] {};
  };

  KernelCompiler(const Context& context, Settings settings) : context_{context}, settings_{std::move(settings)} {}

  /// Loads NVRTC on the first call. Returns false if there is no suitable one, or if `WEFT_NVRTC` is `off`.
  [[nodiscard]] bool is_available();

  /// Compiles the source, or finds it in the cache, and loads the result. `is_available` must have returned true.
  /// Throws Error if the source does not compile, and CudaError if the result does not load.
  [[nodiscard]] std::unique_ptr<Module> build(const std::string& source, std::span<const SourceHeader> headers);

  /// Records that a kernel is left to the interpreter. A `fault` that is not empty is reported to the user.
  void note_interpreted(const std::string& fault);

  /// Returns nothing before the first call of `is_available`.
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

/// Returns the status that a worker on this GPU would report before its first kernel. Only a probe process calls it.
[[nodiscard]] KernelStatus try_kernel_compiler(const std::string& uuid);

}  // namespace weft::detail::gpu
