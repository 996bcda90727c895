#pragma once

#include <string>

#include "worker/gpu/discovery/probe.hpp"

namespace weft::detail::gpu {

/// The output of `weft doctor`, in both of its formats.
struct Diagnosis {
  std::string text;
  std::string json;
  bool fault = false;  ///< A problem was found that would stop or harm a job, so `weft doctor` exits with status 1.
};

/// Implements `weft doctor`: describes what this process sees, checks the GPUs that a worker here would take, and
/// explains each mismatch. If `burn` is not zero, each of those GPUs also gets a stress test of that length.
[[nodiscard]] Diagnosis doctor(const Prober& prober, Duration burn = {});

}  // namespace weft::detail::gpu
