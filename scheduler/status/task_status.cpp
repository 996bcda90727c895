#include "scheduler/status/task_status.hpp"

#include <wire.pb.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

namespace weft::detail::scheduler {
namespace {

using dashboard::count_at;
using dashboard::Json;

Json or_null(std::optional<double> number) { return number ? Json(*number) : Json{}; }

std::optional<double> mean_seconds(const FunctionRecord& function) {
  const std::uint64_t ended = function.finished + function.failed;
  if (ended == 0) return std::nullopt;
  return function.ended_seconds / static_cast<double>(ended);
}

// Returns how many were pending.
std::uint64_t move_to_cancelled(Json& counts) {
  const std::uint64_t pending = count_at(counts, "pending");
  counts.update({{"pending", 0}, {"cancelled", count_at(counts, "cancelled") + pending}, {"time_left", nullptr}});
  return pending;
}

}  // namespace

void TaskStatus::on_heartbeat(const std::string& worker, PeerId peer, const wire::Heartbeat& heartbeat, Time now) {
  longest_.record(worker, peer, heartbeat, now);
  for (const wire::FunctionTime& time : heartbeat.function_times())
    core_.set_compute_time(peer, FunctionId{time.function()}, std::chrono::nanoseconds{time.compute_time_ns()});
}

void TaskStatus::observe(Time now) {
  progress_.observe(core_.functions(), core_.counts().running, now);
  longest_.prune(core_.workers());
}

void TaskStatus::describe(Json& status, Time now) const {
  status["functions"] = describe_functions();
  const RunProgress::Estimate run = progress_.of_run();
  const RunProgress::Roots& roots = progress_.roots();
  status["progress"] = {{"done", roots.done},
                        {"pending", roots.pending},
                        {"cancelled", roots.cancelled},
                        {"fraction", or_null(run.fraction)},
                        {"time_left", or_null(run.time_left)}};
  Json& longest = status["longest_running"] = Json::array();
  for (const LongestTasks::Entry& task : longest_.oldest()) {
    longest.push_back({{"function", task.function},
                       {"call", task.call},
                       {"worker", task.worker},
                       {"age", to_seconds(now - task.started)},
                       {"waiting", task.is_waiting}});
  }
}

Json TaskStatus::describe_functions() const {
  std::vector<const FunctionRecord*> functions;
  for (const auto& [id, function] : core_.functions()) {
    if (id != FunctionId::scatter && id != FunctionId::primitive) functions.push_back(&function);
  }
  std::ranges::stable_sort(functions, std::greater{}, &FunctionRecord::seconds);
  // Scripts rely on `progress` being a number, so the whole run's stands in for one that is not known.
  const double run_fraction = progress_.of_run().fraction.value_or(0);
  Json list = Json::array();
  for (const FunctionRecord* function : functions) {
    const RunProgress::Estimate estimate = progress_.of_function(*function);
    list.push_back({{"name", function->name},
                    {"pending", function->pending},
                    {"finished", function->finished},
                    {"failed", function->failed},
                    {"cancelled", function->cancelled},
                    {"seconds", function->seconds},
                    {"mean_seconds", or_null(mean_seconds(*function))},
                    {"progress", estimate.fraction.value_or(run_fraction)},
                    {"progress_known", estimate.fraction.has_value()},
                    {"rate", progress_.rate(*function)},
                    {"time_left", or_null(estimate.time_left)}});
  }
  return list;
}

void cancel_pending_tasks(Json& status) {
  Json& tasks = status["tasks"];
  std::uint64_t cancelled = count_at(tasks, "cancelled");
  for (Json& function : status["functions"]) {
    cancelled += move_to_cancelled(function);
    function["rate"] = 0;
  }
  tasks.update({{"waiting", 0}, {"running", 0}, {"seceded", 0}, {"cancelled", cancelled}});
  for (Json& worker : status["workers"]) {
    if (worker.contains("running")) worker.update({{"running", 0}, {"seceded", 0}});
  }
  Json& run = status["progress"];
  if (move_to_cancelled(run) == 0) return;
  const auto done = static_cast<double>(count_at(run, "done"));
  run["fraction"] = done / (done + static_cast<double>(count_at(run, "cancelled")));
}

}  // namespace weft::detail::scheduler
