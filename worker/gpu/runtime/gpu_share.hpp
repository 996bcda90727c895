#pragma once

#include "common/os/process.hpp"

namespace weft::detail::gpu {

/// The fraction of its GPU that this job was given, where Slurm shares one between jobs through `--gres shard:N` or
/// `mps:N`, and otherwise 1. For shards it asks scontrol how many a GPU has. If that fails, it warns and returns 1.
[[nodiscard]] double gpu_share(const Environment& environment);

}  // namespace weft::detail::gpu
