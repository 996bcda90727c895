#pragma once

#include <vector>

#include "client/functions/registry.hpp"

namespace weft::detail {

/// What a worker is doing at one moment.
struct Glance {
  struct Computation {
    const Function* function;
    double share;  ///< Of the worker's slots.
  };

  [[nodiscard]] bool idle() const { return computing.empty() && !transferring && !seceded; }

  std::vector<Computation> computing;
  bool transferring = false;
  bool seceded = false;
};

struct MemoryUse {
  std::uint64_t values = 0;  ///< In memory, and fit to be spilled.
  std::uint64_t other = 0;
  bool tight = false;  ///< Together they are past the mark at which spilling starts.
  bool can_spill = true;
  bool changing = false;  ///< Something is under way that makes it worth measuring again.
};

}  // namespace weft::detail
