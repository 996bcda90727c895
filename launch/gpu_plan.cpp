#include "launch/gpu_plan.hpp"

#include <algorithm>

#include "common/base/log.hpp"
#include "common/base/text.hpp"

namespace weft::detail {

gpu::Prober own_prober(const std::vector<std::string>& arguments) { return {{"/proc/self/exe", arguments}}; }

gpu::Discovery find_cards(const Settings& settings, const slurm::Placement& placement, const gpu::Prober& prober,
                          bool forms_cluster) {
  gpu::DiscoveryOptions options{.rank = {placement.local_rank, placement.ranks_on_node}, .launch = placement.run_key};
  options.request = settings.parsed("gpus", gpu::Request::parse).value_or(gpu::Request{});
  // Rank 0 of a cluster sees whether any node has a card left. Apart from that, srun lets one rank fail alone.
  if (forms_cluster && placement.size > placement.ranks_on_node) options.needs_own_card = false;
  if (!forms_cluster && placement.launcher == slurm::Launcher::srun) options.needs_own_card = true;
  gpu::Discovery found = gpu::discover(prober, options);
  for (const std::string& warning : found.warnings) log::warning("{}", warning);
  for (const gpu::Quarantine& quarantine : found.quarantined) log::warning("{}", quarantine.report());
  if (found.cards.empty() && !found.refused) log::info("using no GPU: {}", found.why_none);
  return found;
}

std::vector<gpu::Placement> place_around_cards(const gpu::Discovery& found, const Allocation& owned,
                                               const slurm::Placement& placement, std::optional<int> workers) {
  const int cards = static_cast<int>(found.cards.size());
  const int in_mask = static_cast<int>(owned.cpu_ids.size());
  const auto is_shared = [&](const gpu::Card& card) { return std::ranges::count(found.shared, card) != 0; };
  // Ranks with one mask all make the node's plan, and each takes its part.
  const bool together =
      placement.ranks_on_node > 1 && owned.cpus < in_mask && std::ranges::all_of(found.cards, is_shared);
  const int ranks = together ? placement.ranks_on_node : 1;

  gpu::PinRequest request{owned.cpu_ids, together ? found.shared : found.cards};
  if (workers) {
    request.cpu_workers = std::max(*workers - cards, 0) * ranks;
    if (*workers < cards) {
      log::warning("starting {}, one for each GPU, though --nworkers is {}. To use fewer cards, list them in --gpus.",
                   counted(cards, "worker"), *workers);
    }
  } else if ((owned.cpus + 1) * ranks <= in_mask) {
    request.cpu_workers = 0;  // The mask has other jobs' CPUs in it, so what the cards leave over is not ours.
  }
  const gpu::PinPlan plan = gpu::plan_pinning(request);
  if (!plan.warning.empty() && (!together || placement.local_rank == 0)) log::warning("{}", plan.warning);

  std::vector<gpu::Placement> places;
  places.reserve(found.cards.size() + plan.cpu_workers.size());
  for (const gpu::Card& card : found.cards)
    places.push_back(plan.gpu_workers[std::ranges::find(request.cards, card) - request.cards.begin()]);
  for (std::size_t i = together ? placement.local_rank : 0; i < plan.cpu_workers.size(); i += ranks)
    places.push_back(plan.cpu_workers[i]);

  int total = 0;
  for (const gpu::Placement& place : places) total += place.share;
  if (total > owned.cpus) {
    for (gpu::Placement& place : places) place.share = std::max(1, place.share * owned.cpus / total);
  }
  return places;
}

}  // namespace weft::detail
