#include "launch/slurm/job_shape.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "launch/slurm/deadline.hpp"
#include "launch/slurm/directives.hpp"
#include "launch/slurm/node_request.hpp"
#include "launch/slurm/shebang.hpp"

namespace weft::detail::slurm {
namespace {

constexpr std::uint64_t min_worker_bytes = 1 << 20;

void check_numbers(const JobRequest& request) {
  if (request.cores < 1 || request.cores > 65'000) {
    throw Error{fmt::format("--cores is {}. Give the number of CPUs on each node, from 1 to all that a node has.",
                            request.cores)};
  }
  if (request.processes < 0) {
    throw Error{fmt::format("--processes is {}. Give the number of workers on each node.", request.processes)};
  }
  if (request.nodes < 1 || request.nodes > 65'000) {
    throw Error{fmt::format("--nodes is {}. Give the number of nodes for each job, from 1 to those of the partition.",
                            request.nodes)};
  }
  if (request.walltime <= Duration::zero()) {
    throw Error{"--walltime is zero. Give the time limit of each job, such as 2h, or UNLIMITED."};
  }
}

int usable_cores(const JobRequest& request, const NodeRequest& requested) {
  return requested.cpus > 0 ? std::min(request.cores, requested.cpus) : request.cores;
}

std::uint64_t usable_bytes(const JobRequest& request, const NodeRequest& requested) {
  const std::uint64_t granted = requested.memory_mib << 20;
  if (granted == 0 || request.memory_bytes == 0) return std::max(granted, request.memory_bytes);
  return std::min(granted, request.memory_bytes);
}

std::string describe_memory(const JobRequest& request, const Directives& directives, const NodeRequest& requested) {
  std::string text;
  if (request.memory_bytes > 0) {
    text = fmt::format("{} bytes = {:g} GB (10^9) = {}. ", request.memory_bytes,
                       static_cast<double>(request.memory_bytes) / 1e9, format_bytes(request.memory_bytes));
  }
  for (const char* name : {"mem", "mem-per-cpu", "mem-per-gpu"}) {
    const std::optional<std::string> value = directives.find(name);
    if (!value) continue;
    text += fmt::format("Slurm's M and G are MiB and GiB (2^20, 2^30); the job asks for --{}={}", name, *value);
    if (requested.memory_mib == 0) return text;
    const auto cpus = static_cast<std::uint64_t>(std::max(requested.cpus, 1));
    return text + fmt::format(", which is {} MiB in all and {} MiB for each CPU", requested.memory_mib,
                              (requested.memory_mib + cpus - 1) / cpus);
  }
  return text + "The script asks for none, so the job gets the partition's default";
}

}  // namespace

JobShape job_shape(const JobRequest& request) {
  check_numbers(request);
  static_cast<void>(shell_of(request.shebang));
  const Directives directives = directives_for(request);
  const NodeRequest requested = node_request_of(directives);
  if (requested.nodes > 1 && directives.find("gpus")) {
    throw Error{
        "the directive --gpus lets Slurm give a job's nodes different numbers of GPUs, but weft starts the same "
        "workers on each. Give the number for each node instead, as in --gres gpu:4."};
  }
  const int cores = usable_cores(request, requested);
  const std::uint64_t bytes = usable_bytes(request, requested);

  JobShape shape;
  shape.gpus = std::max(count_gpus(requested.gpus), requested.shares_gpu ? 1 : 0);
  shape.nodes = requested.nodes;
  shape.processes = request.processes > 0 ? request.processes : std::clamp(shape.gpus, 1, cores);
  if (shape.processes > cores) {
    throw Error{fmt::format("a job of {} cannot hold {} worker processes. Lower --processes or raise --cores.",
                            counted(cores, "core"), shape.processes)};
  }
  if (shape.nodes > std::numeric_limits<int>::max() / cores)
    throw Error{fmt::format("{} nodes of {} cores are too many for one job. Lower --nodes.", shape.nodes, cores)};
  shape.threads_per_worker = cores / shape.processes;
  shape.memory_per_worker = bytes / shape.processes;
  if (bytes > 0 && shape.memory_per_worker < min_worker_bytes) {
    throw Error{fmt::format("--memory leaves each worker {}. A bare number is bytes: give a unit, as in 4GB.",
                            format_bytes(shape.memory_per_worker))};
  }
  shape.walltime = requested.walltime.value_or(request.walltime);
  shape.drain_margin = request.drain_margin.value_or(default_drain_margin(shape.walltime));
  if (shape.drain_margin < Duration::zero() || shape.drain_margin >= shape.walltime) {
    throw Error{
        fmt::format("a --drain-margin of {} leaves no time for work in a job of {}. Lower it, or raise --walltime.",
                    format_duration(shape.drain_margin), format_duration(shape.walltime))};
  }
  return shape;
}

std::string describe_arithmetic(const JobRequest& request) {
  const JobShape shape = job_shape(request);
  const Directives directives = directives_for(request);
  const NodeRequest requested = node_request_of(directives);
  const int cores = usable_cores(request, requested);

  std::string text;
  if (shape.nodes > 1) {
    text = fmt::format("Nodes:         {}, with {} and {} in all. The figures below are for each node.\n", shape.nodes,
                       counted(static_cast<std::size_t>(shape.nodes) * shape.processes, "worker"),
                       counted(shape.slots(), "thread"));
  }
  text += fmt::format("Job memory:    {}.\n", describe_memory(request, directives, requested));
  text += fmt::format("Threads:       {} / {} = {} each", counted(cores, "core"), counted(shape.processes, "worker"),
                      counted(shape.threads_per_worker, "thread"));
  if (const int unused = cores - shape.slots_per_node(); unused > 0)
    text += fmt::format(", with {} left unused", counted(unused, "core"));
  text += ".\nWorker memory: ";
  if (shape.memory_per_worker == 0) {
    text += "an equal share of what the job gets.\n";
  } else {
    text +=
        fmt::format("{} / {} = {} each ({} bytes).\n", format_bytes(usable_bytes(request, requested)),
                    counted(shape.processes, "worker"), format_bytes(shape.memory_per_worker), shape.memory_per_worker);
  }
  text += "Walltime:      " + format_duration(shape.walltime);
  if (shape.walltime < forever) {
    if (shape.walltime % std::chrono::minutes{1} != Duration::zero())
      text += ", which Slurm rounds up to whole minutes";
    text += fmt::format("; workers start to drain {} before the end", format_duration(shape.drain_margin));
  }
  return text + ".\n";
}

}  // namespace weft::detail::slurm
