#pragma once

#include <vector>

#include "client/functions/registry.hpp"

namespace weft::detail::worker {

/// What a worker is doing at one moment, for the dashboard's task stream.
struct ActivitySnapshot {
  struct Computation {
    const Function* function;
    double share;  ///< The fraction of the worker's slots that the task holds.
  };

  [[nodiscard]] bool idle() const { return computing.empty() && !transferring && !seceded; }

  std::vector<Computation> computing;
  bool transferring = false;  ///< A value is being fetched.
  bool seceded = false;       ///< A task thread is waiting instead of computing.
};

}  // namespace weft::detail::worker
