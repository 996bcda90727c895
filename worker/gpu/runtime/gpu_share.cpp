#include "worker/gpu/runtime/gpu_share.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"

namespace weft::detail::gpu {
namespace {

/// Reads a count as Slurm writes it, such as "32" or "1K". Zero if the text does not start with one.
double count_in(std::string_view text) {
  unsigned count = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  return text.substr(end - text.data()).starts_with('K') ? count * 1024.0 : count;
}

/// Adds up one resource in a node's list, such as "gpu:a100:4(S:0,1),shard:a100:32(S:0,1)".
double total_of(const std::string& resource, std::string_view gres) {
  double total = 0;
  for (const std::string& item : split(gres, ',')) {
    const std::vector<std::string> fields = split(item.substr(0, item.find('(')), ':');
    if (fields.size() > 1 && fields.front() == resource) total += count_in(fields.back());
  }
  return total;
}

/// Throws Error.
double shards_per_gpu(const Environment& environment) {
  const std::optional<std::string> node = environment_variable(environment, "SLURMD_NODENAME");
  if (!node) throw Error{"SLURMD_NODENAME is not set"};
  const CommandOutput record =
      run_captured({"scontrol", {"scontrol", "show", "node", *node}, environment}, std::chrono::seconds{5});
  for (const std::string& line : split(record.output, '\n')) {
    if (!line.starts_with("Gres=")) continue;
    const double shards = total_of("shard", line.substr(5));
    const double gpus = total_of("gpu", line.substr(5));
    if (shards > 0 && gpus > 0) return shards / gpus;
  }
  throw Error{fmt::format("`scontrol show node {}` {}", *node, record.succeeded() ? "lists no shards" : "failed")};
}

}  // namespace

double gpu_share(const Environment& environment) {
  const auto count = [&](const char* name) { return count_in(environment_variable(environment, name).value_or("")); };
  const double shards = count("SLURM_SHARDS_ON_NODE");
  if (shards == 0) {
    const double percentage = count("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");  // Slurm sets it from mps:N.
    return percentage > 0 ? std::min(percentage / 100, 1.0) : 1;
  }
  try {
    // Some sites let a job's shards lie on several GPUs.
    return std::min(shards / std::max(count("SLURM_GPUS_ON_NODE"), 1.0) / shards_per_gpu(environment), 1.0);
  } catch (const Error& error) {
    log::warning(
        "this job shares its GPU with others, and its part is not known: {}. weft may take 80% of the free memory. "
        "Give the job's part as --device-memory-limit.",
        error.what());
    return 1;
  }
}

}  // namespace weft::detail::gpu
