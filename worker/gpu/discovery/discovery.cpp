#include "worker/gpu/discovery/discovery.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>

#include "common/base/text.hpp"
#include "common/net/address.hpp"
#include "common/os/launch_detection.hpp"

namespace weft::detail::gpu {
namespace {

/// Locks the GPU against the other ranks of this launch. Returns false if one of them has it already. The lock is a
/// name in the kernel's abstract socket namespace, which needs no folder and is released when its process ends. Nothing
/// listens on the socket.
bool try_lock_gpu(const GpuInfo& gpu, const std::string& launch, std::vector<FileDescriptor>& locks) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  fmt::format_to_n(address.sun_path + 1, sizeof address.sun_path - 1, "weft-{}-{:x}-{}", ::getuid(),
                   std::hash<std::string>{}(launch), gpu.uuid);
  FileDescriptor lock{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (::bind(lock.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return errno != EADDRINUSE;
  locks.push_back(std::move(lock));
  return true;
}

/// Whether another rank on this node may have a working GPU, so that the job can continue.
bool other_ranks_may_have_gpu(const Prober& prober, const Selection& selection, const std::vector<GpuInfo>& tried) {
  if (selection.shared.empty()) return true;
  std::vector<GpuInfo> others = selection.shared;
  std::erase_if(others, [&](const GpuInfo& gpu) { return std::ranges::find(tried, gpu) != tried.end(); });
  // Probing a GPU in exclusive mode could lock out the worker that is meant to use it.
  if (std::ranges::any_of(others, &GpuInfo::exclusive)) return true;
  return std::ranges::any_of(prober.check(others),
                             [](const Health& health) { return health.status == HealthStatus::healthy; });
}

}  // namespace

NodeSurvey survey_node(const Prober& prober, const slurm::GpuAllocation& allocation) {
  NodeSurvey survey{allocation, prober.survey()};
  // If the variables claim GPUs but none is visible, they may have leaked in from the job that submitted this one.
  if (survey.allocation.ambiguous || (survey.allocation.count > 0 && survey.inventory.gpus.empty())) {
    apply_job_record(survey.allocation, slurm::query_job_record(allocation.job, prober.command.environment));
  }
  return survey;
}

Discovery discover(const Prober& prober, const slurm::GpuAllocation& granted, const DiscoveryOptions& options) {
  const Request& request = options.request;
  NodeSurvey survey{granted, {}};
  const slurm::GpuAllocation& allocation = survey.allocation;
  // A job without GPUs skips the survey, which would wake the driver on a GPU node.
  const bool cpu_job =
      !allocation.node.empty() && allocation.count == 0 && !allocation.visible && !allocation.ambiguous;
  if (request.kind != Request::Kind::none && !cpu_job) survey = survey_node(prober, granted);
  const Selection selection = select_gpus(request, allocation, survey.inventory, options.rank);

  Discovery found{.shared = selection.shared,
                  .warnings = selection.warnings,
                  .why_none = selection.why_none,
                  .refused = selection.refused};
  const std::string host = allocation.node.empty() ? host_name() : allocation.node;
  std::vector<GpuInfo> tried;
  std::vector<std::string> failures;
  // Checking this rank's own GPUs first gives the other ranks time to lock theirs.
  for (std::vector<GpuInfo> gpus : {selection.own, selection.unassigned}) {
    if (options.rank.count > 1) {
      std::erase_if(gpus, [&](const GpuInfo& gpu) { return !try_lock_gpu(gpu, options.launch, found.locks); });
    }
    const std::vector<Health> healths = prober.check(gpus);
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      tried.push_back(gpus[i]);
      if (healths[i].status == HealthStatus::healthy) {
        found.gpus.push_back(gpus[i]);
        continue;
      }
      failures.push_back(fmt::format("{}: {}", gpus[i].text(), healths[i].reason));
      if (healths[i].status == HealthStatus::faulty) {
        found.quarantined.push_back({host, gpus[i], healths[i].reason});
      } else {
        found.warnings.push_back(fmt::format("not using {}", failures.back()));
      }
    }
  }
  if (!tried.empty())
    found.warnings.insert(found.warnings.end(), survey.inventory.notes.begin(), survey.inventory.notes.end());
  if (!found.gpus.empty() || selection.own.empty()) return found;

  if (tried.empty()) {
    found.why_none = "other ranks on this node have every GPU that this one can see.";
    return found;
  }
  found.why_none = fmt::format("no GPU of this process on {} can be used:\n{}", host, joined(failures, "\n"));
  // If one rank exited, mpirun would end all ranks, including those with healthy GPUs.
  found.refused =
      needs_gpus(request, allocation) &&
      (options.needs_own_gpu ? *options.needs_own_gpu : !other_ranks_may_have_gpu(prober, selection, tried));
  if (found.refused && !allocation.job.empty())
    found.why_none += fmt::format("\nSubmit again with --exclude={}.", host);
  if (found.refused) found.why_none += "\nTo run on CPUs alone, set WEFT_GPUS=none.";
  return found;
}

}  // namespace weft::detail::gpu
