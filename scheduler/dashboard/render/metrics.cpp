#include "scheduler/dashboard/render/metrics.hpp"

#include <fmt/core.h>

#include <array>
#include <map>
#include <nlohmann/json.hpp>

namespace weft::detail::dashboard {
namespace {

/// Maps a field of the status to a metric. The metric is a counter if its name ends in _total, and otherwise a gauge.
struct Metric {
  std::string_view name;
  const char* field;
  const char* help;
  double scale = 1;  ///< Converts the field's value to the metric's unit.
};

constexpr auto cluster_metrics = std::to_array<Metric>({
    {"uptime_seconds", "uptime", "Time since the scheduler started."},
    {"clients", "clients", "Connected clients."},
});
constexpr auto task_metrics = std::to_array<Metric>({
    {"tasks_waiting", "waiting", "Tasks that have not started."},
    {"tasks_running", "running", "Tasks that hold a slot, and calls of actors that compute."},
    {"tasks_seceded", "seceded", "Started tasks and calls that have seceded or wait."},
    {"tasks_held", "held", "Task records in the scheduler."},
    {"tasks_finished_total", "finished", "Tasks that have finished, nested ones included."},
    {"tasks_failed_total", "failed", "Tasks that have failed, nested ones included."},
    {"tasks_cancelled_total", "cancelled", "Tasks that were cancelled or dropped, nested ones included."},
});
constexpr auto progress_metrics = std::to_array<Metric>({
    {"run_progress_ratio", "fraction", "Share of the run that is done. Absent while it cannot be known."},
    {"run_time_left_seconds", "time_left", "Estimate of the rest of the run. Absent while it cannot be known."},
});
constexpr auto checkpoint_metrics = std::to_array<Metric>({
    {"checkpoint_results", "results", "Results in the checkpoint."},
    {"checkpoint_bytes", "bytes", "Size of the results in the checkpoint."},
    {"checkpoint_unwritten_results", "unwritten", "Results that wait to be written to the checkpoint."},
    {"checkpoint_reused_total", "reused", "Tasks whose results came from the checkpoint."},
    {"checkpoint_saved_total", "saved", "Results that were handed to the checkpoint."},
    {"checkpoint_dropped_total", "dropped", "Results that could not be written to the checkpoint."},
});
constexpr auto function_metrics = std::to_array<Metric>({
    {"function_tasks_pending", "pending", "Unfinished tasks of a function."},
    {"function_tasks_finished_total", "finished", "Finished tasks of a function."},
    {"function_tasks_failed_total", "failed", "Failed tasks of a function."},
    {"function_tasks_cancelled_total", "cancelled", "Cancelled or dropped tasks of a function."},
    {"function_seconds_total", "seconds", "Time for which a function's tasks have computed, without their children."},
});
constexpr auto worker_metrics = std::to_array<Metric>({
    {"worker_slots", "nthreads", "Slots of a worker."},
    {"worker_tasks_running", "running", "Tasks that hold a slot of a worker, and calls of its actors that compute."},
    {"worker_actors", "actors", "Actors on a worker."},
    {"worker_tasks_finished_total", "finished", "Tasks that a worker has finished, across restarts."},
    {"worker_restarts_total", "restarts", "Processes of a worker that have ended unplanned and been replaced."},
    {"worker_silent_seconds", "silent_for", "Time since a worker was last heard from. Absent unless it is silent."},
    {"worker_cpu_cores", "cpu_percent", "Cores that a worker process keeps busy.", 0.01},
    {"worker_memory_bytes", "memory", "Resident memory of a worker."},
    {"worker_memory_limit_bytes", "memory_limit", "Memory limit of a worker."},
    {"worker_stored_bytes", "stored_bytes", "Size of the values that a worker stores."},
    {"worker_spilled_bytes", "spilled_bytes", "Size of the values that a worker has put on disk."},
    {"worker_time_left_seconds", "time_left", "Time to a worker's deadline."},
    {"worker_slowdown_ratio", "slowdown",
     "A worker's time for a task over that of its peers. Absent unless it is slow."},
});
constexpr auto transport_metrics = std::to_array<Metric>({
    {"worker_transport_fallbacks_total", "fallbacks", "Transfers that failed and were retried over TCP."},
    {"worker_sent_bytes_total", "bytes_sent", "Size of the large values that a worker process has sent."},
    {"worker_received_bytes_total", "bytes_received", "Size of the large values that a worker process has fetched."},
});
constexpr auto gpu_metrics = std::to_array<Metric>({
    {"gpu_utilization_ratio", "utilization", "Share of the time in which a worker's GPU is busy.", 0.01},
    {"gpu_memory_used_bytes", "memory_used", "Memory in use on a worker's GPU."},
    {"gpu_memory_capacity_bytes", "memory_total", "Memory of a worker's GPU."},
});

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

/// Collects samples, and writes them grouped by metric as Prometheus' text format requires.
class Exposition {
 public:
  // Lambdas can share a name, and a series may appear only once, so values with equal labels are summed.
  void add(std::string_view name, const char* help, const std::string& labels, double value) {
    Family& family = families_[name];
    family.help = help;
    family.series[labels] += value;
  }

  template <class Metrics>
  void add_all(const Metrics& metrics, const Json& object, const std::string& labels = {}) {
    for (const Metric& metric : metrics) {
      if (const std::optional<double> value = number_at(object, metric.field))
        add(metric.name, metric.help, labels, *value * metric.scale);
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const auto& [name, family] : families_) {
      text += fmt::format("# HELP weft_{0} {1}\n# TYPE weft_{0} {2}\n", name, family.help,
                          name.ends_with("_total") ? "counter" : "gauge");
      for (const auto& [labels, value] : family.series)
        text += fmt::format("weft_{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
    }
    return text;
  }

 private:
  struct Family {
    const char* help = "";
    std::map<std::string, double> series;
  };
  std::map<std::string_view, Family> families_;
};

// Means cannot be summed, so those of functions with one name are weighted.
void add_mean_times(Exposition& out, const Json& functions) {
  struct Sum {
    double seconds, tasks;
  };
  std::map<std::string, Sum> sums;
  for (const Json& function : functions) {
    const std::optional<double> mean = number_at(function, "mean_seconds");
    const auto tasks = static_cast<double>(count_at(function, "finished") + count_at(function, "failed"));
    if (!mean || tasks == 0) continue;
    Sum& sum = sums[text_at(function, "name")];
    sum = {sum.seconds + *mean * tasks, sum.tasks + tasks};
  }
  for (const auto& [name, sum] : sums) {
    out.add("function_mean_seconds", "Mean time for which a function's finished and failed tasks have computed.",
            label("function", name), sum.seconds / sum.tasks);
  }
}

}  // namespace

std::string render_metrics(const Json& status) {
  Exposition out;
  const auto length = [&](const char* field) { return static_cast<double>(list_at(status, field).size()); };
  out.add("workers", "Workers.", {}, length("workers"));
  out.add("quarantined_gpus", "GPUs that are not used because they are faulty.", {}, length("quarantined_gpus"));
  out.add("problems", "Problems at the top of the dashboard.", {}, length("problems"));
  out.add_all(cluster_metrics, status);
  out.add_all(task_metrics, status.at("tasks"));
  out.add_all(progress_metrics, object_at(status, "progress"));
  out.add_all(checkpoint_metrics, object_at(status, "checkpoint"));
  for (const Json& function : list_at(status, "functions"))
    out.add_all(function_metrics, function, label("function", text_at(function, "name")));
  add_mean_times(out, list_at(status, "functions"));
  for (const Json& worker : list_at(status, "workers")) {
    const std::string name = label("worker", text_at(worker, "name"));
    out.add_all(worker_metrics, worker, name);
    if (const Json& transport = object_at(worker, "transport"); !text_at(transport, "name").empty()) {
      out.add_all(transport_metrics, transport, name);
      out.add("worker_transport_info", "How a worker's large values travel.",
              fmt::format("{},{},{}", name, label("transport", text_at(transport, "name")),
                          label("device", text_at(transport, "device"))),
              1);
    }
    if (const auto gpu = worker.find("gpu"); gpu != worker.end())
      out.add_all(gpu_metrics, *gpu, name + "," + label("uuid", text_at(*gpu, "uuid")));
  }
  for (const Json& job : list_at(status, "jobs"))
    out.add("slurm_jobs", "Worker jobs in Slurm.", label("state", text_at(job, "state")), 1);
  return out.text();
}

}  // namespace weft::detail::dashboard
