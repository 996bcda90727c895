#pragma once

#include <memory>

#include "array/execution/cuda/kernel_variant.hpp"
#include "array/execution/cuda/launcher.hpp"
#include "worker/gpu/driver/module.hpp"

namespace weft::detail::arrays::cuda {

/// The loaded code of one generated source.
struct KernelModule {
  KernelModule(std::unique_ptr<gpu::Module> loaded, Reduction reduction);

  std::unique_ptr<gpu::Module> module;
  gpu::Kernel main;
  gpu::Kernel merge;  ///< Null unless the kernel is a reduction.
};

/// Runs a program through its compiled kernel. Each region must have the axis order and the kinds of access that the
/// variant was chosen for.
class CompiledKernel final : public Launcher {
 public:
  CompiledKernel(const FusedProgram& program, Reduction reduction, const KernelVariant& variant,
                 const KernelModule& code)
      : program_{program}, reduction_{reduction}, variant_{variant}, code_{code} {}

  /// False if the program has so many leaves and constants that their addresses do not fit in a kernel's parameters.
  [[nodiscard]] static bool parameters_fit(const FusedProgram& program, const KernelVariant& variant);

  void write(const Region& region) override;
  [[nodiscard]] DeviceBytes reduce(const Region& region) override;

 private:
  [[nodiscard]] std::vector<std::uint64_t> arguments_for(const Region& region, const Geometry& geometry,
                                                         void* output) const;

  const FusedProgram& program_;
  Reduction reduction_;
  const KernelVariant& variant_;
  const KernelModule& code_;
};

}  // namespace weft::detail::arrays::cuda
