#include "array/cuda/choice.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "worker/gpu_tasks/gpu_task.hpp"

namespace weft::detail::arrays {
namespace {

void await_worker() {}
WEFT_TASK(await_worker, "array.await_worker");

}  // namespace

bool should_use_cards(const Client& client) {
  const TaskOptions options = client.options();
  if (options.gpus) return *options.gpus > 0;
  // A GPU task keeps its card while it waits, and there may be no other.
  if (GpuTask::current() != nullptr) return false;
  nlohmann::json status = nlohmann::json::parse(client.scheduler_info());
  const nlohmann::json promised = status["job_worker_gpus"];  // Null unless weft submits the worker jobs.
  if (promised.is_number() && promised != 0 && options.workers.empty()) return true;
  if (promised.is_null() && status.at("workers").empty()) {
    // A guess could leave an allocation's cards idle for the whole run. As a task, the wait is explained and limited.
    client.submit(await_worker).get();
    status = nlohmann::json::parse(client.scheduler_info());
  }
  return std::ranges::any_of(status.at("workers"), [&](const nlohmann::json& worker) {
    return worker.at("gpu").is_object() &&
           (options.workers.empty() || std::ranges::count(options.workers, worker.at("name").get<std::string>()) != 0);
  });
}

}  // namespace weft::detail::arrays
