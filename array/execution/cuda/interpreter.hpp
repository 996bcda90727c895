#pragma once

#include "array/execution/cuda/interpreter_thread.hpp"
#include "array/execution/cuda/launcher.hpp"

namespace weft::detail::arrays::cuda {

/// Runs programs through a kernel that was built with weft and takes the steps as data. The interpreter is slow, but it
/// needs no compiler on the node, and every compiled kernel is checked against it.
class Interpreter final : public Launcher {
 public:
  Interpreter(const FusedProgram& program, Reduction reduction) : program_{program}, reduction_{reduction} {}

  void write(const Region& region) override;
  [[nodiscard]] DeviceBytes reduce(const Region& region) override;

 private:
  [[nodiscard]] interpreter::FusedArguments arguments_for(const Region& region);

  const FusedProgram& program_;
  Reduction reduction_;
  DeviceBytes steps_;   ///< The program's steps, uploaded on first use.
  DeviceBytes leaves_;  ///< The leaves of the latest region.
};

}  // namespace weft::detail::arrays::cuda
