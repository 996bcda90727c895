#include "launch/config/gpu_plan.hpp"

#include <algorithm>

#include "common/base/log.hpp"
#include "common/base/text.hpp"

namespace weft::detail::launch {

gpu::Prober self_prober(const std::vector<std::string>& arguments) { return {{"/proc/self/exe", arguments}}; }

gpu::Discovery find_gpus(const Settings& settings, const slurm::LaunchInfo& launch_info, const gpu::Prober& prober,
                         bool forms_cluster) {
  gpu::DiscoveryOptions options{.rank = {launch_info.local_rank, launch_info.ranks_on_node},
                                .launch = launch_info.run_key};
  options.request = settings.parsed("gpus", gpu::Request::parse).value_or(gpu::Request{});
  // In a cluster of several nodes a rank may continue without a GPU, since rank 0 checks that some node has one. An
  // independent rank of srun must have a GPU, since srun lets that rank fail without ending the others.
  if (forms_cluster && launch_info.size > launch_info.ranks_on_node) options.needs_own_gpu = false;
  if (!forms_cluster && launch_info.launcher == slurm::Launcher::srun) options.needs_own_gpu = true;
  gpu::Discovery found = gpu::discover(prober, slurm::gpu_allocation(launch_info), options);
  for (const std::string& warning : found.warnings) log::warning("{}", warning);
  for (const gpu::Quarantine& quarantine : found.quarantined) log::warning("{}", quarantine.report());
  if (found.gpus.empty() && !found.refused) log::info("using no GPU: {}", found.why_none);
  return found;
}

std::vector<gpu::CpuPlacement> place_gpu_workers(const gpu::Discovery& found, const Allocation& owned,
                                                 const slurm::LaunchInfo& launch_info, std::optional<int> workers) {
  const int gpu_count = static_cast<int>(found.gpus.size());
  const int cpus_in_mask = static_cast<int>(owned.cpu_ids.size());
  const auto is_shared = [&](const gpu::GpuInfo& device) { return std::ranges::count(found.shared, device) != 0; };
  // Ranks that share one affinity mask each compute the same plan for the whole node, and take their own part of it.
  const bool plan_whole_node =
      launch_info.ranks_on_node > 1 && owned.cpus < cpus_in_mask && std::ranges::all_of(found.gpus, is_shared);
  const int ranks = plan_whole_node ? launch_info.ranks_on_node : 1;

  gpu::PlacementRequest request{owned.cpu_ids, plan_whole_node ? found.shared : found.gpus};
  if (workers) {
    request.cpu_workers = std::max(*workers - gpu_count, 0) * ranks;
    if (*workers < gpu_count) {
      log::warning("starting {}, one for each GPU, though --nworkers is {}. To use fewer GPUs, list them in --gpus.",
                   counted(gpu_count, "worker"), *workers);
    }
  } else if ((owned.cpus + 1) * ranks <= cpus_in_mask) {
    // The mask includes other jobs' CPUs, so the CPUs that the GPU workers leave over may not be used.
    request.cpu_workers = 0;
  }
  const gpu::PlacementPlan plan = gpu::plan_placement(request);
  if (!plan.warning.empty() && (!plan_whole_node || launch_info.local_rank == 0)) log::warning("{}", plan.warning);

  std::vector<gpu::CpuPlacement> placements;
  placements.reserve(found.gpus.size() + plan.cpu_workers.size());
  for (const gpu::GpuInfo& device : found.gpus)
    placements.push_back(plan.gpu_workers[std::ranges::find(request.gpus, device) - request.gpus.begin()]);
  for (std::size_t i = plan_whole_node ? launch_info.local_rank : 0; i < plan.cpu_workers.size(); i += ranks)
    placements.push_back(plan.cpu_workers[i]);

  int total = 0;
  for (const gpu::CpuPlacement& place : placements) total += place.share;
  if (total > owned.cpus) {
    for (gpu::CpuPlacement& place : placements) place.share = std::max(1, place.share * owned.cpus / total);
  }
  return placements;
}

}  // namespace weft::detail::launch
