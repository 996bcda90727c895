#pragma once

#include "array/cuda/interpreter_job.hpp"
#include "array/cuda/launcher.hpp"

namespace weft::detail::arrays::cuda {

/// Runs programs through a kernel that was built with weft and takes their steps as data. It is slow, but needs no
/// compiler on the node, and it is the reference for every compiled kernel.
class Interpreter final : public Launcher {
 public:
  Interpreter(const Program& program, Fold fold) : program_{program}, fold_{fold} {}

  void write(const Piece& piece) override;
  [[nodiscard]] DeviceBytes fold(const Piece& piece) override;

 private:
  [[nodiscard]] interpreter::Job job_for(const Piece& piece);

  const Program& program_;
  Fold fold_;
  DeviceBytes steps_;   ///< Uploaded at the first use.
  DeviceBytes leaves_;  ///< Those of the latest piece.
};

}  // namespace weft::detail::arrays::cuda
