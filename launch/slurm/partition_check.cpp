#include "launch/slurm/partition_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "launch/slurm/fit.hpp"

namespace weft::detail::slurm {
namespace {

using Partitions = std::vector<Partition>;

bool gives_whole_nodes(const Partition& partition) {
  return partition.setting("OverSubscribe") == "EXCLUSIVE" || partition.setting("Exclusive") == "NODE" ||
         partition.setting("SelectType") == "select/linear";
}

template <class Predicate>
std::vector<std::string> names_where(const Partitions& partitions, Predicate holds) {
  std::vector<std::string> names;
  for (const Partition& partition : partitions) {
    if (holds(partition)) names.push_back(partition.name);
  }
  return names;
}

bool surely_fits(const Partition& partition, const Needs& needs) {
  return !partition.nodes.empty() && fit_into(partition, needs).broken.empty();
}

std::string as_flags(const Needs& needs, const JobRequest& request) {
  std::string flags = "--queue " + needs.partitions.front();
  if (needs.cpus > 0) flags += fmt::format(" --cores {}", needs.cpus);
  if (needs.cpus > 0 && request.processes > needs.cpus) flags += fmt::format(" --processes {}", needs.cpus);
  if (needs.memory_mib > 0) flags += " --memory " + memory_text(needs.memory_mib);
  if (needs.walltime) flags += " --walltime " + time_text(*needs.walltime);
  std::vector<std::string> gres;
  gres.reserve(needs.gpus.size());
  for (const Gpus& gpus : needs.gpus) gres.push_back(gpus.text());
  for (const std::string& item : split(request.gres, ',')) {
    if (read_gpus(item).empty()) gres.push_back(item);
  }
  return gres.empty() ? flags : fmt::format("{} --gres {}", flags, joined(gres, ","));
}

/// The cut-down needs for whichever of these partitions asks for the fewest changes.
std::optional<Needs> nearest_in(const Partitions& partitions, const Needs& needs) {
  std::optional<Fit> best;
  for (const Partition& partition : partitions) {
    Fit fit = fit_into(partition, needs);
    if (fit.nearest && fit.node && (!best || fit.broken.size() < best->broken.size())) best = std::move(fit);
  }
  return best ? best->nearest : std::nullopt;
}

std::string explain_refusal(const JobRequest& request, const Needs& needs, const Partitions& chosen,
                            const Partitions& all) {
  std::vector<std::string> lines;
  for (const Partition& partition : chosen) {
    lines.push_back(fmt::format("the job does not fit partition {}:", partition.name));
    for (const std::string& limit : fit_into(partition, needs).broken) lines.push_back("  - " + limit);
  }
  if (!needs.gpus.empty()) {
    std::vector<std::string> places;
    for (const Partition& partition : all) {
      const std::string gpus = describe_gpus(partition);
      if (!gpus.empty()) places.push_back(fmt::format("{} in partition {}", gpus, partition.name));
    }
    lines.push_back(places.empty() ? "This cluster shows no GPUs: leave them out of the request."
                                   : fmt::format("GPUs on this cluster: {}.", joined(places, "; ")));
  }
  std::optional<Needs> nearest = nearest_in(chosen, needs);
  if (!nearest) nearest = nearest_in(all, needs);
  if (nearest) lines.push_back("A request that would fit: " + as_flags(*nearest, request));
  const auto others = names_where(all, [&](const Partition& partition) { return surely_fits(partition, needs); });
  if (!others.empty()) lines.push_back(fmt::format("As it is, it fits --queue {}.", joined(others, " or ")));
  return joined(lines, "\n");
}

std::optional<std::string> whole_node_warning(const Partition& partition, const NodeKind& node, const Needs& needs,
                                              const Partitions& all) {
  if (!needs.exclusive && !gives_whole_nodes(partition)) return std::nullopt;
  // One worker thread to a core, on cores with two hardware threads, is a fair use of a node.
  const int cores = node.cpus / node.threads_per_core;
  if (needs.cpus == 0 || needs.cpus * 4 > cores * 3) return std::nullopt;

  std::string fix = "Raise --cores";
  const auto shared =
      names_where(all, [&](const Partition& p) { return !gives_whole_nodes(p) && surely_fits(p, needs); });
  if (!gives_whole_nodes(partition)) {
    fix += ", or leave --exclusive out";
  } else if (!shared.empty()) {
    fix += ", or use --queue " + joined(shared, " or ");
  }
  const bool linear = partition.setting("SelectType") == "select/linear";
  return fmt::format("each job asks for {}, but will be billed for a whole node of {} CPUs in partition {} ({}). {}.",
                     counted(needs.cpus, "CPU"), node.cpus, partition.name,
                     !gives_whole_nodes(partition) ? "--exclusive"
                     : linear                      ? "SelectType=select/linear"
                                                   : "OverSubscribe=EXCLUSIVE",
                     fix);
}

}  // namespace

Verdict check_request(const JobRequest& request, Commands& slurm) {
  static_cast<void>(job_shape(request));
  Partitions partitions;
  try {
    partitions = slurm.partitions();
  } catch (const Error& error) {
    return {.warnings = {fmt::format("the request was not checked against its partition: {}", error.what())}};
  }
  return check_request(request, partitions, environment_variable(slurm.environment(), "SBATCH_PARTITION").value_or(""));
}

Verdict check_request(const JobRequest& request, const Partitions& partitions, const std::string& default_queue) {
  const Needs needs = needs_of(directives_for(request));
  const std::string existing = joined(names_where(partitions, [](const Partition&) { return true; }));
  std::vector<std::string> names = needs.partitions.empty() ? split(default_queue, ',') : needs.partitions;
  if (names.empty()) names = names_where(partitions, [](const Partition& p) { return p.setting("Default") == "YES"; });
  if (names.empty()) {
    // Some sites choose the partition themselves when a job arrives.
    return {
        .warnings = {fmt::format(
            "the request was not checked, since Slurm has no default partition. Give --queue one of {}.", existing)}};
  }

  Partitions chosen;
  for (const std::string& name : names) {
    const auto found =
        std::find_if(partitions.begin(), partitions.end(), [&](const auto& p) { return p.name == name; });
    // Slurm refuses a whole list for one unknown name.
    if (found == partitions.end()) {
      return {fmt::format("invalid partition specified: {}. Give --queue one of {}.", name, existing)};
    }
    chosen.push_back(*found);
  }

  Verdict verdict;
  bool fits = false;
  for (const Partition& partition : chosen) {
    const Fit fit = fit_into(partition, needs);
    if (!fit.broken.empty()) continue;
    fits = true;
    if (partition.setting("State") == "DOWN") {
      verdict.warnings.push_back(
          fmt::format("partition {} has State=DOWN: jobs wait there until it is up again.", partition.name));
    }
    if (!fit.node) continue;
    if (auto text = whole_node_warning(partition, *fit.node, needs, partitions)) verdict.warnings.push_back(*text);
  }
  if (!fits) verdict.refusal = explain_refusal(request, needs, chosen, partitions);
  return verdict;
}

}  // namespace weft::detail::slurm
