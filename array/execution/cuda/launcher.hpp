#pragma once

#include <weft/detail/device_bytes.hpp>

#include "array/execution/common/regions.hpp"

namespace weft::detail::arrays::cuda {

/// Queues the kernels that run one program on regions whose operands are in GPU memory. Only a pipelined GPU task may
/// call the methods, which do not wait for the GPU.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// Computes the region's elements into its result. For a program without a reduction.
  virtual void write(const Region& region) = 0;
  /// Reduces the region. Returns a state for each element of the result, in C order of the region's axes that are kept.
  [[nodiscard]] virtual DeviceBytes reduce(const Region& region) = 0;
};

[[nodiscard]] inline std::int64_t divide_rounding_up(std::int64_t count, std::int64_t part) {
  return (count + part - 1) / part;
}

}  // namespace weft::detail::arrays::cuda
