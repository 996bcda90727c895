#include "xgboost/gang_plan.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdio>

#include "xgboost/c_api.hpp"
#include "xgboost/nccl.hpp"

namespace weft::detail::boosting {
namespace {

using Json = nlohmann::json;

bool is_built_with(const char* feature) {
  const char* text = nullptr;
  check(XGBuildInfo(&text));
  return Json::parse(text).value(feature, false);
}

bool is_suitable(const Json& worker, const TaskOptions& options) {
  const auto has_enough = [&](const auto& need) { return worker["resources"].value(need.first, 0.0) >= need.second; };
  return worker["state"] != "draining" && worker["nthreads"] >= options.cpus.value_or(1) &&
         worker["memory_limit"] >= options.memory.value_or(0) && std::ranges::all_of(options.resources, has_enough) &&
         (options.gpus.value_or(0) == 0 || !worker["gpu"].is_null()) &&
         (options.workers.empty() || std::ranges::count(options.workers, worker["name"].get<std::string>()) != 0);
}

std::vector<Json> suitable_workers(const Client& client) {
  const TaskOptions options = client.options();
  for (std::string probed_worker;;) {
    std::vector<Json> workers = Json::parse(client.scheduler_info())["workers"];
    std::erase_if(workers,
                  [&](const Json& worker) { return worker["name"] != probed_worker && !is_suitable(worker, options); });
    if (!workers.empty()) return workers;
    // Submitting a task makes an adaptive cluster grow, and the task fails with the reason if no worker can come.
    probed_worker = client.submit([] { return this_task::worker_name(); }).get();
  }
}

void reject_gpus(const char* missing) {
  throw Error{fmt::format(
      "training on GPUs was asked for, and this libxgboost was built without {}. Link one that has it, such as "
      "conda-forge's libxgboost=*=cuda*, or give the device \"cpu\".",
      missing)};
}

}  // namespace

GangPlan plan_gang(const Client& client, const std::string& device, std::optional<int> size) {
  const bool names_gpus = device == "cuda" || device == "gpu";
  if (!device.empty() && device != "cpu" && !names_gpus)
    throw Error{
        fmt::format(R"(the device cannot be "{}". Give "cpu" or "cuda": each worker has its own GPU.)", device)};
  const bool needs_gpus = names_gpus || (device.empty() && client.options().gpus.value_or(0) > 0);
  if (needs_gpus && !is_built_with("USE_CUDA")) reject_gpus("CUDA");

  std::vector<Json> workers = suitable_workers(needs_gpus ? client.with({.gpus = 1}) : client);
  const auto lacks_gpu = [](const Json& worker) { return worker["gpu"].is_null(); };
  const auto gpus = static_cast<int>(std::ssize(workers) - std::ranges::count_if(workers, lacks_gpu));
  GangPlan plan{.uses_gpus = needs_gpus || (device.empty() && gpus > 0 && gpus >= size.value_or(0))};
  if (plan.uses_gpus) {
    const char* missing = !is_built_with("USE_CUDA")                              ? "CUDA"
                          : size.value_or(gpus) > 1 && !is_built_with("USE_NCCL") ? "NCCL"
                                                                                  : nullptr;
    if (missing != nullptr && needs_gpus) reject_gpus(missing);
    if (missing != nullptr) {
      std::fprintf(stderr, "weft: training on CPUs, though workers have GPUs: this libxgboost was built without %s.\n",
                   missing);
    }
    plan.uses_gpus = missing == nullptr;
  }
  if (plan.uses_gpus) std::erase_if(workers, lacks_gpu);
  if (plan.uses_gpus && keep_one_worker_per_gpu(workers)) {
    if (size > std::ssize(workers)) {
      throw Error{fmt::format(
          "nworkers is {}, but the workers have MIG slices of only {} GPUs, and NCCL cannot join two slices of one. "
          "Lower nworkers, or ask Slurm for whole GPUs.",
          *size, workers.size())};
    }
    for (const Json& worker : workers) plan.workers.push_back(worker["name"]);
  }

  // Each round waits for the slowest member, so all members take as many slots as the smallest of their workers has.
  std::vector<int> slots;
  slots.reserve(workers.size());
  for (const Json& worker : workers) slots.push_back(worker["nthreads"]);
  std::ranges::sort(slots, std::greater{});
  plan.size = size.value_or(static_cast<int>(slots.size()));
  plan.threads = client.options().cpus.value_or(slots[std::min<std::size_t>(plan.size, slots.size()) - 1]);
  return plan;
}

}  // namespace weft::detail::boosting
