#include "worker/gpu/runtime/gpu_share.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/unit/worker/gpu/variables.hpp"

using weft::detail::gpu::gpu_share;

TEST_CASE("a job's share of its GPU comes from its shards or its MPS percentage") {
  const auto [settings, gres, share] = GENERATE(table<std::string, std::string, double>({
      {"SLURM_GPUS_ON_NODE=1", "gpu:a100:4(S:0-1),shard:a100:32(S:0-1)", 1},
      {"SLURM_SHARDS_ON_NODE=2", "gpu:a100:4(S:0-1),shard:a100:32(S:0-1)", 0.25},
      {"SLURM_SHARDS_ON_NODE=2", "gpu:a40:1(S:0,2),gpu:l40:1(S:1),shard:a40:4(S:0,2),shard:l40:4(S:1)", 0.5},
      {"SLURM_SHARDS_ON_NODE=64", "gpu:2,shard:1K", 0.125},
      {"SLURM_SHARDS_ON_NODE=12 SLURM_GPUS_ON_NODE=2", "gpu:4,shard:32", 0.75},
      {"SLURM_SHARDS_ON_NODE=12", "gpu:4,shard:32", 1},
      {"SLURM_SHARDS_ON_NODE=2", "(null)", 1},
      {"SLURM_SHARDS_ON_NODE=2 PATH=/nowhere", "gpu:4,shard:32", 1},
      {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25", "gpu:a100:4(S:0-1),mps:a100:800(S:0-1)", 0.25},
      {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=most", "gpu:4", 1},
  }));
  CAPTURE(settings, gres);
  const ScratchFolder folder;
  folder.write_script("scontrol", R"([ "$*" = "show node gn1" ] && printf 'NodeName=gn1\n   Gres=%s\n' "$GRES")");
  CHECK(gpu_share(variables(settings, {{"PATH", folder.path()}, {"SLURMD_NODENAME", "gn1"}, {"GRES", gres}})) == share);
}
