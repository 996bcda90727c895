#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launch/slurm/directives.hpp"
#include "launch/slurm/notation.hpp"

namespace weft::detail::slurm {

/// What a job's directives ask of one node. Zero or nothing stands for what they leave to Slurm.
struct Needs {
  std::vector<std::string> partitions{};
  int nodes = 1;
  int cpus = 0;
  std::uint64_t memory_mib = 0;
  std::optional<Duration> walltime{};
  std::vector<Gpus> gpus{};
  bool exclusive = false;
};

[[nodiscard]] Needs needs_of(const Directives& directives);

}  // namespace weft::detail::slurm
