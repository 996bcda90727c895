#pragma once

#include <mutex>
#include <unordered_map>

#include "array/cuda/compiled_kernel.hpp"
#include "worker/gpu/kernel_compiler.hpp"

namespace weft::detail::arrays::cuda {

/// A worker's compiled kernels, by their source. Each was checked against the interpreter when it was loaded.
/// Thread-safe, and called by pipelined GPU tasks.
class KernelCache {
 public:
  /// Past this many, the least recently used is unloaded.
  static constexpr std::size_t capacity = 512;

  explicit KernelCache(gpu::KernelCompiler& compiler) : compiler_{compiler} {}

  /// Builds the kernel if it is new. Null if the interpreter must do the work, which the compiler's status explains.
  [[nodiscard]] std::shared_ptr<const KernelModule> find(const Program& program, Fold fold, const Variant& variant);

 private:
  struct Entry {
    std::uint64_t last_use = 0;
    std::mutex build_mutex;  ///< Guards the rest. Only tasks that want this very kernel wait while it compiles.
    bool is_built = false;
    std::shared_ptr<const KernelModule> code;
  };

  /// Null if there is no compiler.
  [[nodiscard]] std::shared_ptr<Entry> entry_for(const std::string& source);
  [[nodiscard]] std::shared_ptr<const KernelModule> build(const std::string& source, const Program& program, Fold fold,
                                                          const Variant& variant);

  gpu::KernelCompiler& compiler_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace weft::detail::arrays::cuda
