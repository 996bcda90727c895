#include "launch/slurm/partition_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "launch/slurm/environment.hpp"
#include "launch/slurm/job_shape.hpp"
#include "launch/slurm/script.hpp"

namespace weft::detail::slurm {
namespace {

using Partitions = std::vector<Partition>;

template <class Predicate>
std::vector<std::string> names_where(const Partitions& partitions, Predicate holds) {
  std::vector<std::string> names;
  for (const Partition& partition : partitions) {
    if (holds(partition)) names.push_back(partition.name);
  }
  return names;
}

bool is_known_to_fit(const Partition& partition, const NodeRequest& requested) {
  return !partition.nodes.empty() && fit_into(partition, requested).violations.empty();
}

std::string as_flags(const NodeRequest& requested, const JobRequest& request) {
  std::string flags = "--queue " + requested.partitions.front();
  if (requested.nodes > 1 || node_request_of(directives_for(request)).nodes > 1)
    flags += fmt::format(" --nodes {}", requested.nodes);
  if (requested.cpus > 0) flags += fmt::format(" --cores {}", requested.cpus);
  if (requested.cpus > 0 && request.processes > requested.cpus) flags += fmt::format(" --processes {}", requested.cpus);
  if (requested.memory_mib > 0) flags += " --memory " + format_memory(requested.memory_mib);
  if (requested.walltime) flags += " --walltime " + format_time(*requested.walltime);
  std::vector<std::string> gres;
  gres.reserve(requested.gpus.size());
  for (const GpuGres& gpus : requested.gpus) gres.push_back(gpus.text());
  for (const std::string& item : split(request.gres, ',')) {
    if (parse_gpu_gres(item).empty()) gres.push_back(item);
  }
  return gres.empty() ? flags : fmt::format("{} --gres {}", flags, joined(gres, ","));
}

/// The request, reduced to fit whichever of these partitions needs the fewest changes.
std::optional<NodeRequest> nearest_in(const Partitions& partitions, const NodeRequest& requested) {
  std::optional<PartitionFit> best;
  for (const Partition& partition : partitions) {
    PartitionFit fit = fit_into(partition, requested);
    if (fit.nearest && fit.node && (!best || fit.violations.size() < best->violations.size())) best = std::move(fit);
  }
  return best ? best->nearest : std::nullopt;
}

std::string explain_refusal(const JobRequest& request, const NodeRequest& requested, const Partitions& chosen,
                            const Partitions& all) {
  std::vector<std::string> lines;
  for (const Partition& partition : chosen) {
    lines.push_back(fmt::format("the job does not fit partition {}:", partition.name));
    for (const std::string& limit : fit_into(partition, requested).violations) lines.push_back("  - " + limit);
  }
  if (!requested.gpus.empty()) {
    std::vector<std::string> places;
    for (const Partition& partition : all) {
      const std::string gpus = describe_gpus(partition);
      if (!gpus.empty()) places.push_back(fmt::format("{} in partition {}", gpus, partition.name));
    }
    lines.push_back(places.empty() ? "This cluster shows no GPUs: leave them out of the request."
                                   : fmt::format("GPUs on this cluster: {}.", joined(places, "; ")));
  }
  std::optional<NodeRequest> nearest = nearest_in(chosen, requested);
  if (!nearest) nearest = nearest_in(all, requested);
  if (nearest) lines.push_back("A request that would fit: " + as_flags(*nearest, request));
  const auto others =
      names_where(all, [&](const Partition& partition) { return is_known_to_fit(partition, requested); });
  if (!others.empty()) lines.push_back(fmt::format("As it is, it fits --queue {}.", joined(others, " or ")));
  return joined(lines, "\n");
}

std::optional<std::string> whole_node_warning(const Partition& partition, const NodeType& node,
                                              const NodeRequest& requested, const Partitions& all) {
  if (!requested.exclusive && !partition.gives_whole_nodes()) return std::nullopt;
  // Hardware threads are not counted: one worker thread for each core makes good use of a node.
  const int cores = node.cpus / node.threads_per_core;
  if (requested.cpus == 0 || requested.cpus * 4 > cores * 3) return std::nullopt;

  std::string fix = "Raise --cores";
  const auto shared =
      names_where(all, [&](const Partition& p) { return !p.gives_whole_nodes() && is_known_to_fit(p, requested); });
  if (!partition.gives_whole_nodes()) {
    fix += ", or leave --exclusive out";
  } else if (!shared.empty()) {
    fix += ", or use --queue " + joined(shared, " or ");
  }
  const bool linear = partition.setting("SelectType") == "select/linear";
  return fmt::format("each job asks for {}, but will be billed for a whole node of {} CPUs in partition {} ({}). {}.",
                     counted(requested.cpus, "CPU"), node.cpus, partition.name,
                     !partition.gives_whole_nodes() ? "--exclusive"
                     : linear                       ? "SelectType=select/linear"
                                                    : "OverSubscribe=EXCLUSIVE",
                     fix);
}

/// Whether something that weft cannot see may exempt the job from a partition's limits, or change its request: a QOS,
/// which with accounting can be the user's default one, a reservation, or one of the site's plugins.
bool may_be_exempt(const Directives& directives, const Partition& any, const Environment& environment) {
  const auto is_set = [&](const char* key) {
    const std::string value = any.setting(key);
    return !value.empty() && value != "(null)" && !value.ends_with("none");
  };
  return directives.find("qos") || directives.find("reservation") || directives.find("time-min") ||
         environment_variable(environment, "SBATCH_QOS") || environment_variable(environment, "SBATCH_RESERVATION") ||
         is_set("AccountingStorageType") || is_set("JobSubmitPlugins") || is_set("CliFilterPlugins");
}

/// Asks Slurm about a request that `checked` refuses, and turns the refusal into a warning if the job may run after
/// all.
RequestCheck confirm_refusal(const RequestCheck& checked, JobRequest request, const Partitions& partitions,
                             Commands& slurm) {
  const Directives directives = directives_for(request);
  const bool exempt = may_be_exempt(directives, partitions.front(), slurm.environment());
  const auto refused = [&](const std::string& evidence) {
    return RequestCheck{
        fmt::format("{}\n{}. To submit the job all the same, give --no-check.", checked.refusal, evidence)};
  };
  const auto passed = [&](const std::string& why) {
    return RequestCheck{.warnings = {fmt::format("{}, although {}", why, checked.refusal)}};
  };

  const TestVerdict verdict = slurm.test_submit(script_header(request), directives);
  if (verdict.answer == TestVerdict::Answer::refused) return refused("Slurm refuses it too: " + verdict.message);
  if (verdict.answer == TestVerdict::Answer::none) {
    const std::string doubt = fmt::format("`sbatch --test-only` gave no verdict ({})", verdict.message);
    if (!exempt && checked.enforcement != Enforcement::adjusts) return refused(doubt);
    return passed(doubt + ". The request is left to Slurm");
  }

  // The site may have chosen another partition than the one that was checked.
  if (std::ranges::count(partitions, verdict.partition, &Partition::name) > 0) {
    request.extra_directives.push_back("--partition=" + verdict.partition);
    if (RequestCheck there = check_request(request, partitions); there.passes()) return there;
  }
  if (checked.enforcement != Enforcement::never_starts || partitions.front().setting("EnforcePartLimits") != "NO")
    return passed("Slurm accepts the request");
  if (exempt) return passed("Slurm accepts the request, and may start it if a QOS or the site makes an exception");
  return refused("`sbatch --test-only` does not enforce that with EnforcePartLimits=NO, but the job would never start");
}

}  // namespace

RequestCheck check_request(const JobRequest& request, Commands& slurm) {
  static_cast<void>(job_shape(request));
  require_one_cluster(slurm.environment());
  if (request.skip_check) return {};
  Partitions partitions;
  try {
    partitions = slurm.partitions();
  } catch (const Error& error) {
    return {.warnings = {fmt::format("the request was not checked against its partition: {}", error.what())}};
  }
  const RequestCheck checked =
      check_request(request, partitions, environment_variable(slurm.environment(), "SBATCH_PARTITION").value_or(""));
  return checked.passes() ? checked : confirm_refusal(checked, request, partitions, slurm);
}

RequestCheck check_request(const JobRequest& request, const Partitions& partitions, const std::string& default_queue) {
  const NodeRequest requested = node_request_of(directives_for(request));
  const std::string existing = joined(names_where(partitions, [](const Partition&) { return true; }));
  std::vector<std::string> names = requested.partitions.empty() ? split(default_queue, ',') : requested.partitions;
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

  RequestCheck checked;
  bool fits = false;
  for (const Partition& partition : chosen) {
    const PartitionFit fit = fit_into(partition, requested);
    checked.enforcement = std::min(checked.enforcement, fit.enforcement);
    if (!fit.violations.empty()) continue;
    if (!std::exchange(fits, true)) checked.defaults = defaults_for(partition, fit.node, requested);
    if (partition.setting("State") == "DOWN") {
      checked.warnings.push_back(
          fmt::format("partition {} has State=DOWN: jobs wait there until it is up again.", partition.name));
    }
    if (!fit.node) continue;
    if (auto text = whole_node_warning(partition, *fit.node, requested, partitions)) checked.warnings.push_back(*text);
  }
  if (!fits) checked.refusal = explain_refusal(request, requested, chosen, partitions);
  return checked;
}

}  // namespace weft::detail::slurm
