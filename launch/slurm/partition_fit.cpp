#include "launch/slurm/partition_fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

/// Ranks node types for a request. The GPUs matter most, since a job with fewer cores or less memory can still do the
/// same work.
auto suitability(const NodeType& node, const NodeRequest& requested) {
  int gpus_of_type = 0;
  for (const GpuGres& wanted : requested.gpus)
    gpus_of_type += std::min(wanted.count, count_gpus(node.gpus, wanted.type));
  return std::tuple{gpus_of_type,
                    std::min(count_gpus(requested.gpus), count_gpus(node.gpus)),
                    (node.cpus >= requested.cpus ? 1 : 0) + (node.memory_mib >= requested.memory_mib ? 1 : 0),
                    std::min(node.cpus, requested.cpus),
                    std::min(node.memory_mib, requested.memory_mib),
                    -node.cpus};
}

/// Checks a request against each limit of one partition, and reduces a copy of the request to meet those limits.
class FitChecker {
 public:
  FitChecker(const Partition& partition, const NodeRequest& requested)
      : partition_{partition}, requested_{requested}, reduced_{requested} {
    const auto best = std::max_element(
        partition.nodes.begin(), partition.nodes.end(),
        [&](const NodeType& a, const NodeType& b) { return suitability(a, requested) < suitability(b, requested); });
    if (best != partition.nodes.end()) fit_.node = *best;
    reduced_.partitions = {partition.name};
  }

  PartitionFit run() && {
    check_state_and_nodes();
    check_cpus();
    // Memory is checked after the CPUs, since the memory allowed depends on the reduced number of CPUs.
    check_memory();
    check_walltime();
    check_gpus();
    if (reducible_) fit_.nearest = reduced_;
    return std::move(fit_);
  }

 private:
  [[nodiscard]] std::string quote(const char* key) const { return fmt::format("{}={}", key, partition_.setting(key)); }
  [[nodiscard]] const char* nodes_phrase() const {
    return partition_.nodes.size() > 1 ? "its closest nodes" : "its nodes";
  }
  [[nodiscard]] std::optional<int> number(const char* key) const { return whole_integer<int>(partition_.setting(key)); }

  void exceeds(std::string why, Enforcement enforcement = Enforcement::refuses) {
    fit_.violations.push_back(std::move(why));
    fit_.enforcement = std::max(fit_.enforcement, enforcement);
  }

  void rule_out(std::string why) {
    exceeds(std::move(why));
    reducible_ = false;
  }

  void check_state_and_nodes() {
    const std::string state = partition_.setting("State");
    if (state == "DRAIN" || state == "INACTIVE") rule_out(fmt::format("it takes no jobs: {}", quote("State")));
    const int minimum = std::max(number("MinNodes").value_or(1), 1);
    if (requested_.nodes < minimum) {
      exceeds(fmt::format("a job of {} is under {}", counted(requested_.nodes, "node"), quote("MinNodes")));
      reduced_.nodes = minimum;
    }
    for (const char* key : {"MaxNodes", "TotalNodes"}) {
      const std::optional<int> maximum = number(key);
      if (!maximum) continue;
      if (requested_.nodes > *maximum)
        exceeds(fmt::format("a job of {} is over {}", counted(requested_.nodes, "node"), quote(key)));
      reduced_.nodes = std::min(reduced_.nodes, *maximum);
    }
    if (reduced_.nodes < minimum) reducible_ = false;
  }

  void check_cpus() {
    const auto limit = [&](int maximum, const std::string& what) {
      if (requested_.cpus <= maximum) return;
      exceeds(fmt::format("{} CPUs are more than {}", requested_.cpus, what));
      reduced_.cpus = std::min(reduced_.cpus, maximum);
    };
    if (fit_.node) limit(fit_.node->cpus, fmt::format("{} have: CPUs={}", nodes_phrase(), fit_.node->cpus));
    if (const auto maximum = number("MaxCPUsPerNode"); maximum > 0) limit(*maximum, quote("MaxCPUsPerNode"));
  }

  void check_memory() {
    const std::uint64_t mib = requested_.memory_mib;
    const auto limit = [&](std::uint64_t maximum, const std::string& what, Enforcement enforcement) {
      if (mib <= maximum) return;
      exceeds(fmt::format("{} MiB of memory per node is more than {}", mib, what), enforcement);
      reduced_.memory_mib = std::min(reduced_.memory_mib, maximum);
    };
    if (const auto maximum = parse_memory(partition_.setting("MaxMemPerCPU")); maximum > 0U && requested_.cpus > 0) {
      const auto cpus = static_cast<std::uint64_t>(requested_.cpus);
      if (mib > *maximum * cpus) {
        // Slurm adds CPUs to the job until they cover its memory.
        const std::uint64_t needed = (mib + *maximum - 1) / *maximum;
        const bool can_add =
            partition_.nodes.empty() || std::ranges::any_of(partition_.nodes, [&](const NodeType& node) {
              return std::cmp_greater_equal(node.cpus, needed);
            });
        exceeds(fmt::format("{} MiB of memory per CPU ({} MiB on {}) is more than {}; that takes {} CPUs",
                            (mib + cpus - 1) / cpus, mib, counted(cpus, "CPU"), quote("MaxMemPerCPU"), needed),
                can_add ? Enforcement::adjusts : Enforcement::never_starts);
      }
      reduced_.memory_mib = std::min(reduced_.memory_mib, *maximum * static_cast<std::uint64_t>(reduced_.cpus));
    }
    if (const auto maximum = parse_memory(partition_.setting("MaxMemPerNode")); maximum > 0U) {
      limit(*maximum, quote("MaxMemPerNode"), Enforcement::never_starts);
    }
    if (fit_.node)
      limit(fit_.node->memory_mib, fmt::format("{} have: RealMemory={}", nodes_phrase(), fit_.node->memory_mib),
            Enforcement::refuses);
  }

  void check_walltime() {
    const std::optional<Duration> maximum = parse_time(partition_.setting("MaxTime"));
    if (!maximum || !requested_.walltime || *requested_.walltime <= *maximum) return;
    exceeds(fmt::format("a walltime of {} is more than {}", format_time(*requested_.walltime), quote("MaxTime")),
            Enforcement::never_starts);
    reduced_.walltime = maximum;
  }

  void check_gpus() {
    if (!fit_.node) return;
    const std::vector<GpuGres>& present = fit_.node->gpus;
    for (GpuGres& wanted : reduced_.gpus) {
      const int available = count_gpus(present, wanted.type);
      if (wanted.count <= available) continue;
      if (present.empty()) {
        rule_out(fmt::format("it has no GPUs, and the job asks for {}", wanted.text()));
        continue;
      }
      const std::string fault = available == 0
                                    ? fmt::format("{} have no GPU of the type {}", nodes_phrase(), wanted.type)
                                    : fmt::format("{} is more GPUs than one node has", wanted.text());
      exceeds(fmt::format("{}; its GPUs are {}", fault, describe_gpus(partition_)));
      if (available == 0) wanted.type = present.front().type;
      wanted.count = std::min(wanted.count, count_gpus(present, wanted.type));
    }
  }

  const Partition& partition_;
  const NodeRequest& requested_;
  NodeRequest reduced_;
  bool reducible_ = true;
  PartitionFit fit_;
};

}  // namespace

PartitionFit fit_into(const Partition& partition, const NodeRequest& requested) {
  return FitChecker{partition, requested}.run();
}

std::string describe_gpus(const Partition& partition) {
  std::set<std::string> types;
  for (const NodeType& node : partition.nodes) {
    for (const GpuGres& gpus : node.gpus) types.insert(gpus.text());
  }
  return joined({types.begin(), types.end()});
}

}  // namespace weft::detail::slurm
