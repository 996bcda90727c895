#include "launch/slurm/needs.hpp"

#include <algorithm>

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {

Needs needs_of(const Directives& directives) {
  const auto text = [&](const char* name) { return directives.find(name).value_or(""); };
  const auto number = [&](const char* name) { return int{leading_integer<std::uint16_t>(text(name)).value_or(0)}; };
  const auto memory = [&](const char* name) { return read_memory(text(name)).value_or(0); };
  const auto product = [](std::int64_t a, std::int64_t b) {
    return static_cast<int>(std::min<std::int64_t>(a * b, 1 << 20));
  };

  Needs needs;
  needs.partitions = split(text("partition"), ',');
  needs.nodes = std::max(number("nodes"), 1);
  needs.exclusive = directives.find("exclusive") == "";
  needs.walltime = read_time(text("time"));
  if (needs.walltime == Duration::zero()) needs.walltime = forever;

  const int tasks = std::max({number("ntasks-per-node"), number("ntasks") / needs.nodes, 1});
  needs.gpus = read_gpus(text("gres"));
  for (const std::string name : {"gpus-per-node", "gpus-per-task", "gpus"}) {
    if (!needs.gpus.empty()) break;
    for (const std::string& item : split(text(name.c_str()), ',')) {
      for (Gpus gpus : read_gpus("gpu:" + item)) {
        if (name == "gpus-per-task") gpus.count = product(gpus.count, tasks);
        if (name == "gpus") gpus.count = (gpus.count + needs.nodes - 1) / needs.nodes;
        needs.gpus.push_back(gpus);
      }
    }
  }

  const int gpus = count_gpus(needs.gpus);
  needs.cpus =
      std::max({product(number("cpus-per-task"), tasks), product(number("cpus-per-gpu"), gpus), tasks > 1 ? tasks : 0});
  needs.memory_mib = std::max({memory("mem"), memory("mem-per-cpu") * static_cast<std::uint64_t>(needs.cpus),
                               memory("mem-per-gpu") * static_cast<std::uint64_t>(gpus)});
  return needs;
}

}  // namespace weft::detail::slurm
