#pragma once

#include <memory>

#include "array/cuda/launcher.hpp"
#include "array/cuda/variant.hpp"
#include "worker/gpu/module.hpp"

namespace weft::detail::arrays::cuda {

/// The loaded code of one generated source.
struct KernelModule {
  KernelModule(std::unique_ptr<gpu::Module> loaded, Fold fold);

  std::unique_ptr<gpu::Module> module;
  gpu::Kernel main;
  gpu::Kernel merge;  ///< Null unless it reduces.
};

/// Runs a program through its compiled kernel, on pieces that have the variant's order of axes and kinds of access.
class CompiledKernel final : public Launcher {
 public:
  CompiledKernel(const Program& program, Fold fold, const Variant& variant, const KernelModule& code)
      : program_{program}, fold_{fold}, variant_{variant}, code_{code} {}

  /// False if the program has so many leaves and constants that their addresses do not fit in a kernel's parameters.
  [[nodiscard]] static bool parameters_fit(const Program& program, const Variant& variant);

  void write(const Piece& piece) override;
  [[nodiscard]] DeviceBytes fold(const Piece& piece) override;

 private:
  [[nodiscard]] std::vector<std::uint64_t> arguments_for(const Piece& piece, const Geometry& geometry,
                                                         void* output) const;

  const Program& program_;
  Fold fold_;
  const Variant& variant_;
  const KernelModule& code_;
};

}  // namespace weft::detail::arrays::cuda
