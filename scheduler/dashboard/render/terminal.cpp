#include "scheduler/dashboard/render/terminal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::dashboard {
namespace {

using Table = std::vector<std::vector<std::string>>;

// The names of workers and hosts tend to differ only at their end, so they get more room than other cells.
constexpr std::size_t max_name_size = 400;
constexpr std::size_t max_departed_rows = 10;

std::string cell(const Json& object, const char* field, std::size_t limit = 60) {
  const std::string text = text_at(object, field);
  return text.empty() ? "-" : printable(shortened(text, limit));
}

std::string duration_cell(const Json& object, const char* field) {
  const std::optional<double> seconds = number_at(object, field);
  return seconds ? format_duration(std::chrono::ceil<std::chrono::seconds>(from_seconds(*seconds))) : "-";
}

// Tasks may take less than the microsecond that `format_duration` ends at.
std::string precise_duration_cell(const Json& object, const char* field) {
  const std::optional<double> seconds = number_at(object, field);
  if (!seconds) return "-";
  if (*seconds > 0 && *seconds < 10e-6) return fmt::format("{:.2g} us", *seconds * 1e6);
  if (*seconds >= 1e-3 && *seconds < 10e-3) return fmt::format("{:.2g} ms", *seconds * 1e3);
  if (*seconds >= to_seconds(forever)) return fmt::format("{:.0f} d", *seconds / 86'400);
  return format_duration(from_seconds(*seconds));
}

std::string percent_cell(const Json& object, const char* field) {
  const std::optional<double> fraction = number_at(object, field);
  return fraction ? fmt::format("{:.0f}%", std::floor(*fraction * 100 + 1e-9)) : "-";
}

// Returns an empty string for a table that has only its heading row.
std::string render_table(const Table& rows, const std::string& indent = {}) {
  if (rows.size() == 1) return {};
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = indent.empty() ? "\n" : "";
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    text += fmt::format("{}{}\n", indent, trimmed(line));
  }
  return text;
}

std::string render_checkpoint(const Json& checkpoint) {
  if (checkpoint.empty()) return {};
  return fmt::format("checkpoint {}: {} in {}, {} reused, {} waiting to be written\n", cell(checkpoint, "file", 200),
                     counted(count_at(checkpoint, "results"), "result"), format_bytes(count_at(checkpoint, "bytes")),
                     count_at(checkpoint, "reused"), count_at(checkpoint, "unwritten"));
}

std::string render_progress(const Json& run) {
  const std::uint64_t cancelled = count_at(run, "cancelled");
  const std::uint64_t total = count_at(run, "done") + count_at(run, "pending") + cancelled;
  if (total == 0) return {};
  std::string text = fmt::format("run: {} of {} done", count_at(run, "done"), counted(total, "top-level task"));
  if (cancelled != 0) text += fmt::format(", {} cancelled", cancelled);
  if (number_at(run, "time_left"))
    text +=
        fmt::format(", about {} of the work, {} left", percent_cell(run, "fraction"), duration_cell(run, "time_left"));
  else if (!number_at(run, "fraction"))
    text += ", time left unknown";
  return text + "\n";
}

std::string render_functions(const Json& status) {
  Table rows{
      {"FUNCTION", "PENDING", "FINISHED", "FAILED", "PER SECOND", "TIME LEFT", "CANCELLED", "TOTAL TIME", "MEAN TIME"}};
  for (const Json& f : list_at(status, "functions")) {
    const double rate = number_at(f, "rate").value_or(0);
    rows.push_back({cell(f, "name"), cell(f, "pending"), cell(f, "finished"), cell(f, "failed"),
                    rate > 0 ? fmt::format("{:.{}f}", rate, rate < 10 ? 2 : 0) : "-", duration_cell(f, "time_left"),
                    cell(f, "cancelled"), precise_duration_cell(f, "seconds"),
                    precise_duration_cell(f, "mean_seconds")});
  }
  return render_table(rows);
}

std::string render_longest_running(const Json& status) {
  Table rows{{"RUNNING FOR", "STATE", "WORKER", "TASK"}};
  for (const Json& task : list_at(status, "longest_running")) {
    rows.push_back({duration_cell(task, "age"), task.value("waiting", false) ? "waiting" : "computing",
                    cell(task, "worker", max_name_size), cell(task, "call", 300)});
  }
  return render_table(rows);
}

std::string state_cell(const Json& worker) {
  if (number_at(worker, "silent_for")) return "silent for " + duration_cell(worker, "silent_for");
  const std::optional<double> slowdown = number_at(worker, "slowdown");
  return cell(worker, "state") + (slowdown ? fmt::format(", {:.1f}x slower", *slowdown) : "");
}

std::string render_workers(const Json& status) {
  Table rows{{"WORKER", "HOST", "PID", "STATE", "SLOTS", "RUNNING", "FINISHED", "CPU", "MEMORY", "LIMIT", "SPILLED",
              "TIME LEFT", "RESTARTS"}};
  const Json& workers = list_at(status, "workers");
  const bool has_actors =
      std::any_of(workers.begin(), workers.end(), [](const Json& w) { return count_at(w, "actors") != 0; });
  if (has_actors) rows.front().emplace_back("ACTORS");
  for (const Json& w : workers) {
    rows.push_back({cell(w, "name", max_name_size), cell(w, "host", max_name_size), cell(w, "pid"), state_cell(w),
                    cell(w, "nthreads"), cell(w, "running"), cell(w, "finished"),
                    fmt::format("{:.0f}%", number_at(w, "cpu_percent").value_or(0)),
                    format_bytes(count_at(w, "memory")), format_bytes(count_at(w, "memory_limit")),
                    format_bytes(count_at(w, "spilled_bytes")), duration_cell(w, "time_left"), cell(w, "restarts")});
    if (has_actors) rows.back().push_back(cell(w, "actors"));
  }
  return render_table(rows);
}

std::string render_departed(const Json& status) {
  const Json& departed = list_at(status, "departed_workers");
  Table rows{{"DEPARTED", "HOST", "AGO", "FINISHED", "WHY"}};
  for (std::size_t i = 0; i < std::min(departed.size(), max_departed_rows); ++i) {
    const Json& w = departed[i];
    const double age = number_at(status, "uptime").value_or(0) - number_at(w, "at").value_or(0);
    rows.push_back({cell(w, "name", max_name_size), cell(w, "host", max_name_size),
                    format_duration(std::chrono::ceil<std::chrono::seconds>(from_seconds(age))), cell(w, "finished"),
                    cell(w, "reason", 200)});
  }
  const std::uint64_t earlier = departed.size() + count_at(status, "departed_workers_unlisted") - (rows.size() - 1);
  return render_table(rows) + (earlier == 0 ? "" : fmt::format("and {} that left earlier\n", earlier));
}

// Workers with the same transport, device and note share one row.
std::string render_transports(const Json& status) {
  struct Sum {
    std::uint64_t workers, sent, received, fallbacks;
  };
  std::map<std::array<std::string, 3>, Sum> kinds;
  for (const Json& worker : list_at(status, "workers")) {
    const Json& transport = object_at(worker, "transport");
    if (text_at(transport, "name").empty()) continue;
    Sum& sum = kinds[{cell(transport, "name"), cell(transport, "device"), cell(transport, "note", 400)}];
    ++sum.workers;
    sum.sent += count_at(transport, "bytes_sent");
    sum.received += count_at(transport, "bytes_received");
    sum.fallbacks += count_at(transport, "fallbacks");
  }
  Table rows{{"TRANSPORT", "DEVICE", "WORKERS", "SENT", "RECEIVED", "FALLBACKS", "NOTE"}};
  for (const auto& [kind, sum] : kinds) {
    rows.push_back({kind[0], kind[1], std::to_string(sum.workers), format_bytes(sum.sent), format_bytes(sum.received),
                    std::to_string(sum.fallbacks), kind[2]});
  }
  return render_table(rows);
}

std::string render_gpus(const Json& status) {
  Table rows{{"GPU", "HOST", "PCI", "WORKER", "USE", "MEMORY", "ARRAY KERNELS"}};
  for (const Json& worker : list_at(status, "workers")) {
    const auto gpu = worker.find("gpu");
    if (gpu == worker.end() || gpu->is_null()) continue;
    const Json& kernels = object_at(*gpu, "array_kernels");
    const std::optional<double> use = number_at(*gpu, "utilization");
    rows.push_back({cell(*gpu, "uuid"), cell(worker, "host"), cell(*gpu, "pci_bus_id"),
                    cell(worker, "name", max_name_size), use ? fmt::format("{:.0f}%", *use) : "-",
                    fmt::format("{} of {}", format_bytes(count_at(*gpu, "memory_used")),
                                format_bytes(count_at(*gpu, "memory_total"))),
                    kernels.empty() ? "-" : cell(kernels, "mode")});
  }
  std::string text = render_table(rows);
  for (const Json& gpu : list_at(status, "quarantined_gpus"))
    text += fmt::format("\n{}\n", printable(text_at(gpu, "report"), "\n"));
  return text;
}

std::string render_jobs(const Json& status) {
  Table pools{{"POOL", "KIND", "JOBS", "WANTED", "RANGE", "EACH JOB"}};
  for (const Json& pool : list_at(status, "pools")) {
    pools.push_back({cell(pool, "name"), cell(pool, "kind"), cell(pool, "jobs"), cell(pool, "wanted_jobs"),
                     fmt::format("{}:{}", count_at(pool, "min_jobs"), count_at(pool, "max_jobs")),
                     cell(pool, "job", 200)});
  }
  Table jobs{{"JOB", "STATE", "REASON", "POOL"}};
  for (const Json& job : list_at(status, "jobs"))
    jobs.push_back({cell(job, "id"), cell(job, "state"), cell(job, "reason", 200), cell(job, "pool")});
  return render_table(pools) + render_table(jobs);
}

std::string render_group(const Json& group) {
  const std::string example = text_at(group, "function").empty() ? "" : " such as " + cell(group, "function");
  std::string text =
      fmt::format("{}{}: {}.\n", counted(count_at(group, "count"), "task"), example, cell(group, "reason", 2000));
  if (!text_at(group, "needs").empty()) {
    Table rows{{"each needs", cell(group, "needs", 200), ""}};
    for (const Json& kind : list_at(group, "workers")) {
      const std::uint64_t count = count_at(kind, "count");
      rows.push_back({count == 1 ? cell(kind, "example") + " has"
                                 : fmt::format("{} and {} more have", cell(kind, "example"), count - 1),
                      cell(kind, "has", 200), cell(kind, "verdict", 200)});
    }
    if (rows.size() == 1) rows.push_back({"workers", "none", ""});
    text += render_table(rows, "  ");
  }
  if (!text_at(group, "advice").empty()) text += fmt::format("  {}\n", cell(group, "advice", 2000));
  return text;
}

}  // namespace

std::string render_status(const Json& status) {
  const Json& tasks = status.at("tasks");
  std::string text =
      fmt::format("scheduler {}, up {}: {}, {}\n", cell(status, "address"), duration_cell(status, "uptime"),
                  counted(list_at(status, "workers").size(), "worker"), counted(count_at(status, "clients"), "client"));
  text += fmt::format("tasks: {} waiting, {} running, {} seceded, {} finished, {} failed, {} cancelled\n",
                      cell(tasks, "waiting"), cell(tasks, "running"), cell(tasks, "seceded"), cell(tasks, "finished"),
                      cell(tasks, "failed"), count_at(tasks, "cancelled"));
  text += render_progress(object_at(status, "progress"));
  text += render_checkpoint(object_at(status, "checkpoint"));
  for (const Json& problem : list_at(status, "problems"))
    text += fmt::format("{}: {}\n", cell(problem, "level"), cell(problem, "text", 2000));
  return text + render_functions(status) + render_longest_running(status) + render_workers(status) +
         render_departed(status) + render_transports(status) + render_gpus(status) + render_jobs(status);
}

std::string render_explanation(const Json& status) {
  std::vector<std::string> groups;
  for (const Json& group : list_at(status, "waiting")) groups.push_back(render_group(group));
  if (groups.empty())
    groups.push_back(
        fmt::format("No task is waiting; {} running.\n", counted(count_at(status.at("tasks"), "running"), "task")));
  const std::string note = text_at(status, "jobs_note").empty() ? "" : cell(status, "jobs_note", 2000) + "\n";
  return joined(groups, "\n") + render_jobs(status) + note;
}

std::string render_directions(const std::string& ssh_command, const std::string& link) {
  return fmt::format("To see the dashboard, run this on your own machine:\n  {}\nand open:\n  {}",
                     printable(ssh_command), printable(link));
}

}  // namespace weft::detail::dashboard
