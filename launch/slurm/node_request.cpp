#include "launch/slurm/node_request.hpp"

#include <algorithm>

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {

NodeRequest node_request_of(const Directives& directives) {
  const auto text = [&](const char* name) { return directives.find(name).value_or(""); };
  const auto number = [&](const char* name) { return int{leading_integer<std::uint16_t>(text(name)).value_or(0)}; };
  const auto memory = [&](const char* name) { return parse_memory(text(name)).value_or(0); };
  const auto product = [](std::int64_t a, std::int64_t b) {
    return static_cast<int>(std::min<std::int64_t>(a * b, 1 << 20));
  };

  NodeRequest requested;
  requested.partitions = split(text("partition"), ',');
  requested.nodes = std::max(number("nodes"), 1);
  requested.exclusive = directives.find("exclusive") == "";
  requested.walltime = parse_time(text("time"));
  if (requested.walltime == Duration::zero()) requested.walltime = forever;

  const int tasks = std::max({number("ntasks-per-node"), number("ntasks") / requested.nodes, 1});
  requested.gpus = parse_gpu_gres(text("gres"));
  requested.shares_gpu = !parse_gpu_gres(text("gres"), "shard").empty() || !parse_gpu_gres(text("gres"), "mps").empty();
  for (const std::string name : {"gpus-per-node", "gpus-per-task", "gpus"}) {
    if (!requested.gpus.empty()) break;
    for (const std::string& item : split(text(name.c_str()), ',')) {
      for (GpuGres gpus : parse_gpu_gres("gpu:" + item)) {
        if (name == "gpus-per-task") gpus.count = product(gpus.count, tasks);
        if (name == "gpus") gpus.count = (gpus.count + requested.nodes - 1) / requested.nodes;
        requested.gpus.push_back(gpus);
      }
    }
  }

  const int gpus = count_gpus(requested.gpus);
  requested.cpus =
      std::max({product(number("cpus-per-task"), tasks), product(number("cpus-per-gpu"), gpus), tasks > 1 ? tasks : 0});
  requested.memory_mib = std::max({memory("mem"), memory("mem-per-cpu") * static_cast<std::uint64_t>(requested.cpus),
                                   memory("mem-per-gpu") * static_cast<std::uint64_t>(gpus)});
  return requested;
}

}  // namespace weft::detail::slurm
