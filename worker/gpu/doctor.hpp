#pragma once

#include <string>

#include "worker/gpu/probe.hpp"

namespace weft::detail::gpu {

struct Diagnosis {
  std::string text;
  std::string json;
  bool fault = false;  ///< Something here would stop or spoil a job: exit 1.
};

/// Describes what this process sees, checks the cards that a worker here would take, and explains each mismatch.
/// With `burn`, each of those cards is also worked for that long.
[[nodiscard]] Diagnosis doctor(const Prober& prober, Duration burn = {});

}  // namespace weft::detail::gpu
