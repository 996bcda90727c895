#pragma once

#include <mutex>
#include <unordered_map>

#include "array/execution/cuda/compiled_kernel.hpp"
#include "worker/gpu/compiler/kernel_compiler.hpp"

namespace weft::detail::arrays::cuda {

/// A worker's compiled kernels, keyed by their source. Each kernel is checked against the interpreter when it is
/// loaded. The cache is thread-safe, since pipelined GPU tasks call it concurrently.
class KernelCache {
 public:
  /// With more kernels than this, the least recently used one is unloaded.
  static constexpr std::size_t capacity = 512;

  explicit KernelCache(gpu::KernelCompiler& compiler) : compiler_{compiler} {}

  /// Returns the kernel, and builds it first if it is new. Returns null if the interpreter must be used instead, and
  /// the compiler's status then says why.
  [[nodiscard]] std::shared_ptr<const KernelModule> find(const FusedProgram& program, Reduction reduction,
                                                         const KernelVariant& variant);

 private:
  struct Entry {
    std::uint64_t last_use = 0;
    std::mutex build_mutex;  ///< Guards the fields below, so only tasks that need this kernel wait while it compiles.
    bool is_built = false;
    std::shared_ptr<const KernelModule> code;
  };

  /// Finds or adds the entry. Returns null if there is no compiler.
  [[nodiscard]] std::shared_ptr<Entry> entry_for(const std::string& source);
  [[nodiscard]] std::shared_ptr<const KernelModule> build(const std::string& source, const FusedProgram& program,
                                                          Reduction reduction, const KernelVariant& variant);

  gpu::KernelCompiler& compiler_;
  /// Guards `entries_`, `uses_` and each entry's `last_use`. Never held together with a `build_mutex`.
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace weft::detail::arrays::cuda
