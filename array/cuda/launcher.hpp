#pragma once

#include <weft/detail/device_bytes.hpp>

#include "array/pieces.hpp"

namespace weft::detail::arrays::cuda {

/// Queues the kernels that run one program on pieces whose operands are in the GPU's memory. Calls are made by a
/// pipelined GPU task, and do not wait for the GPU.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// For a program that is not folded.
  virtual void write(const Piece& piece) = 0;
  /// Gives a state for each element of the result, in C order of the piece's axes that are not folded.
  [[nodiscard]] virtual DeviceBytes fold(const Piece& piece) = 0;
};

[[nodiscard]] inline std::int64_t divide_rounding_up(std::int64_t count, std::int64_t part) {
  return (count + part - 1) / part;
}

}  // namespace weft::detail::arrays::cuda
