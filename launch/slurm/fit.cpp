#include "launch/slurm/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

/// Ranks kinds of node. The right GPUs matter most, since fewer cores or less memory still do the same work.
auto suitability(const NodeKind& node, const Needs& needs) {
  int gpus_of_type = 0;
  for (const Gpus& wanted : needs.gpus) gpus_of_type += std::min(wanted.count, count_gpus(node.gpus, wanted.type));
  return std::tuple{gpus_of_type,
                    std::min(count_gpus(needs.gpus), count_gpus(node.gpus)),
                    (node.cpus >= needs.cpus ? 1 : 0) + (node.memory_mib >= needs.memory_mib ? 1 : 0),
                    std::min(node.cpus, needs.cpus),
                    std::min(node.memory_mib, needs.memory_mib),
                    -node.cpus};
}

class Fitter {
 public:
  Fitter(const Partition& partition, const Needs& needs) : partition_{partition}, needs_{needs}, cut_{needs} {
    const auto best = std::max_element(
        partition.nodes.begin(), partition.nodes.end(),
        [&](const NodeKind& a, const NodeKind& b) { return suitability(a, needs) < suitability(b, needs); });
    if (best != partition.nodes.end()) fit_.node = *best;
    cut_.partitions = {partition.name};
  }

  Fit run() && {
    check_admission();
    check_cpus();
    // After the CPUs, since the memory allowed depends on how many are left.
    check_memory();
    check_walltime();
    check_gpus();
    if (curable_) fit_.nearest = cut_;
    return std::move(fit_);
  }

 private:
  [[nodiscard]] std::string quote(const char* key) const { return fmt::format("{}={}", key, partition_.setting(key)); }
  [[nodiscard]] const char* its_nodes() const {
    return partition_.nodes.size() > 1 ? "its closest nodes" : "its nodes";
  }
  [[nodiscard]] std::optional<int> number(const char* key) const { return whole_integer<int>(partition_.setting(key)); }

  void rule_out(std::string why) {
    fit_.broken.push_back(std::move(why));
    curable_ = false;
  }

  void check_admission() {
    const std::string state = partition_.setting("State");
    if (state == "DRAIN" || state == "INACTIVE") rule_out(fmt::format("it takes no jobs: {}", quote("State")));
    if (number("MinNodes") > needs_.nodes) {
      rule_out(fmt::format("a job of {} is under {}", counted(needs_.nodes, "node"), quote("MinNodes")));
    }
    for (const char* key : {"MaxNodes", "TotalNodes"}) {
      if (const auto most = number(key); most && needs_.nodes > *most) {
        rule_out(fmt::format("a job of {} is over {}", counted(needs_.nodes, "node"), quote(key)));
      }
    }
  }

  void check_cpus() {
    const auto limit = [&](int most, const std::string& what) {
      if (needs_.cpus <= most) return;
      fit_.broken.push_back(fmt::format("{} CPUs are more than {}", needs_.cpus, what));
      cut_.cpus = std::min(cut_.cpus, most);
    };
    if (fit_.node) limit(fit_.node->cpus, fmt::format("{} have: CPUs={}", its_nodes(), fit_.node->cpus));
    if (const auto most = number("MaxCPUsPerNode"); most > 0) limit(*most, quote("MaxCPUsPerNode"));
  }

  void check_memory() {
    const std::uint64_t mib = needs_.memory_mib;
    const auto limit = [&](std::uint64_t most, const std::string& what) {
      if (mib <= most) return;
      fit_.broken.push_back(fmt::format("{} MiB of memory per node is more than {}", mib, what));
      cut_.memory_mib = std::min(cut_.memory_mib, most);
    };
    if (const auto most = read_memory(partition_.setting("MaxMemPerCPU")); most > 0U && needs_.cpus > 0) {
      const auto cpus = static_cast<std::uint64_t>(needs_.cpus);
      if (mib > *most * cpus) {
        fit_.broken.push_back(fmt::format("{} MiB of memory per CPU ({} MiB on {}) is more than {}; that takes {} CPUs",
                                          (mib + cpus - 1) / cpus, mib, counted(cpus, "CPU"), quote("MaxMemPerCPU"),
                                          (mib + *most - 1) / *most));
      }
      cut_.memory_mib = std::min(cut_.memory_mib, *most * static_cast<std::uint64_t>(cut_.cpus));
    }
    if (const auto most = read_memory(partition_.setting("MaxMemPerNode")); most > 0U) {
      limit(*most, quote("MaxMemPerNode"));
    }
    if (fit_.node)
      limit(fit_.node->memory_mib, fmt::format("{} have: RealMemory={}", its_nodes(), fit_.node->memory_mib));
  }

  void check_walltime() {
    const std::optional<Duration> most = read_time(partition_.setting("MaxTime"));
    if (!most || !needs_.walltime || *needs_.walltime <= *most) return;
    fit_.broken.push_back(
        fmt::format("a walltime of {} is more than {}", time_text(*needs_.walltime), quote("MaxTime")));
    cut_.walltime = most;
  }

  void check_gpus() {
    if (!fit_.node) return;
    const std::vector<Gpus>& present = fit_.node->gpus;
    for (Gpus& wanted : cut_.gpus) {
      const int available = count_gpus(present, wanted.type);
      if (wanted.count <= available) continue;
      if (present.empty()) {
        rule_out(fmt::format("it has no GPUs, and the job asks for {}", wanted.text()));
        continue;
      }
      const std::string fault = available == 0 ? fmt::format("{} have no GPU of the type {}", its_nodes(), wanted.type)
                                               : fmt::format("{} is more GPUs than one node has", wanted.text());
      fit_.broken.push_back(fmt::format("{}; its GPUs are {}", fault, describe_gpus(partition_)));
      if (available == 0) wanted.type = present.front().type;
      wanted.count = std::min(wanted.count, count_gpus(present, wanted.type));
    }
  }

  const Partition& partition_;
  const Needs& needs_;
  Needs cut_;
  bool curable_ = true;
  Fit fit_;
};

}  // namespace

Fit fit_into(const Partition& partition, const Needs& needs) { return Fitter{partition, needs}.run(); }

std::string describe_gpus(const Partition& partition) {
  std::set<std::string> kinds;
  for (const NodeKind& node : partition.nodes) {
    for (const Gpus& gpus : node.gpus) kinds.insert(gpus.text());
  }
  return joined({kinds.begin(), kinds.end()});
}

}  // namespace weft::detail::slurm
