#include "scheduler/dashboard/render/problems.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::dashboard {
namespace {

constexpr double memory_warning_ratio = 0.9;
constexpr double near_deadline_seconds = 600;
constexpr double recent_loss_seconds = 600;
/// Problems of one kind, and names in one problem, beyond this many are only counted.
constexpr std::size_t max_per_kind = 3;

using Sentences = std::vector<std::string>;

std::string first_line(const std::string& text) { return shortened(text.substr(0, text.find('\n')), 300); }

std::string abbreviated_list(const Sentences& names) {
  if (names.size() <= max_per_kind) return joined(names);
  return fmt::format("{} and {} more", joined({names.begin(), names.begin() + max_per_kind}),
                     names.size() - max_per_kind);
}

std::string more_like_it(std::size_t total) { return fmt::format(" ({} more like it.)", total - max_per_kind); }

Sentences stuck_tasks(const Json& status, bool worker_expected) {
  Sentences found;
  for (const Json& group : list_at(status, "waiting")) {
    if (!group.value("stuck", false) || group.value("worker_expected", false) != worker_expected) continue;
    found.push_back(fmt::format("{} such as {} cannot start: {}. Each needs {}. {}",
                                counted(count_at(group, "count"), "task"), text_at(group, "function"),
                                text_at(group, "reason"), text_at(group, "needs"), text_at(group, "advice")));
  }
  return found;
}

Sentences failed_tasks(const Json& status) {
  const std::uint64_t failed = count_at(status.at("tasks"), "failed");
  if (failed == 0) return {};
  const Json& failures = list_at(status, "failures");
  return {fmt::format("{} failed.{}", counted(failed, "task"),
                      failures.empty() ? "" : " The first: " + first_line(text_at(failures.front(), "message")))};
}

std::string whole_seconds(double seconds) {
  return format_duration(std::chrono::ceil<std::chrono::seconds>(from_seconds(seconds)));
}

// The page names the time by its own clock, so each problem also has its `at`, and its `event` without the age.
void add_lost_workers(Json& problems, const Json& status) {
  const double uptime = number_at(status, "uptime").value_or(0);
  std::vector<std::pair<double, std::string>> recent;
  for (const Json& loss : list_at(status, "losses")) {
    if (const double at = number_at(loss, "at").value_or(0); uptime - at <= recent_loss_seconds)
      recent.emplace_back(at, first_line(text_at(loss, "text")));
  }
  std::ranges::reverse(recent);
  if (recent.size() > max_per_kind) {
    recent[max_per_kind - 1].second += more_like_it(recent.size());
    recent.resize(max_per_kind);
  }
  for (const auto& [at, event] : recent) {
    problems.push_back({{"level", "warning"},
                        {"text", fmt::format("{} ago, {}", whole_seconds(uptime - at), event)},
                        {"at", at},
                        {"event", event}});
  }
}

Sentences silent_workers(const Json& status) {
  Sentences names;
  double longest = 0;
  for (const Json& worker : list_at(status, "workers")) {
    const std::optional<double> silence = number_at(worker, "silent_for");
    if (!silence) continue;
    names.push_back(text_at(worker, "name"));
    longest = std::max(longest, *silence);
  }
  if (names.empty()) return {};
  return {
      fmt::format("Nothing has been heard from {} for {}{}. A silent worker is frozen or suspended, or its node or the "
                  "network is down. Its tasks move to other workers once it is dropped (--worker-ttl).",
                  abbreviated_list(names), names.size() > 1 ? "up to " : "", whole_seconds(longest))};
}

Sentences faulty_gpus(const Json& status) {
  Sentences found;
  for (const Json& gpu : list_at(status, "quarantined_gpus")) {
    found.push_back(fmt::format("GPU {} on {} is quarantined, and no task runs on it: {}", text_at(gpu, "pci_bus_id"),
                                text_at(gpu, "host"), first_line(text_at(gpu, "reason"))));
  }
  return found;
}

Sentences workers_near_limits(const Json& status) {
  Sentences full;
  Sentences ending;
  double soonest = near_deadline_seconds;
  for (const Json& worker : list_at(status, "workers")) {
    const double limit = number_at(worker, "memory_limit").value_or(0);
    if (limit > 0 && number_at(worker, "memory").value_or(0) > memory_warning_ratio * limit)
      full.push_back(text_at(worker, "name"));
    if (const double left = number_at(worker, "time_left").value_or(near_deadline_seconds);
        left < near_deadline_seconds) {
      ending.push_back(text_at(worker, "name"));
      soonest = std::min(soonest, left);
    }
  }
  Sentences found;
  if (!full.empty()) {
    found.push_back(
        fmt::format("Memory is over 90% of the limit on {}. Hold fewer results, or give workers more memory.",
                    abbreviated_list(full)));
  }
  if (!ending.empty()) {
    found.push_back(fmt::format(
        "Time runs out for {}, in as little as {}. Tasks that are unfinished then need another worker.",
        abbreviated_list(ending), format_duration(std::chrono::floor<std::chrono::seconds>(from_seconds(soonest)))));
  }
  return found;
}

Sentences slow_workers(const Json& status) {
  std::multimap<double, std::string, std::greater<>> slow;
  for (const Json& worker : list_at(status, "workers")) {
    if (const std::optional<double> slowdown = number_at(worker, "slowdown"))
      slow.emplace(*slowdown, fmt::format("{} on {}", text_at(worker, "name"), text_at(worker, "host")));
  }
  Sentences found;
  for (const auto& [slowdown, worker] : slow) {
    found.push_back(
        fmt::format("Worker {} is slow: it takes {:.1f} times as long as its peers for the same functions. Unless its "
                    "inputs are larger, look for another load, throttling or a slow disk on its node.",
                    worker, slowdown));
  }
  return found;
}

Sentences failed_transfers(const Json& status) {
  Sentences workers;
  std::uint64_t fallbacks = 0;
  for (const Json& worker : list_at(status, "workers")) {
    const std::uint64_t count = count_at(object_at(worker, "transport"), "fallbacks");
    if (count != 0) workers.push_back(text_at(worker, "name"));
    fallbacks += count;
  }
  if (workers.empty()) return {};
  return {fmt::format("{} failed and fell back to TCP, on {}. Their logs say why.", counted(fallbacks, "transfer"),
                      abbreviated_list(workers))};
}

Sentences interpreted_kernels(const Json& status) {
  std::map<std::string, Sentences> workers_by_problem;
  for (const Json& worker : list_at(status, "workers")) {
    const std::string problem = text_at(object_at(object_at(worker, "gpu"), "array_kernels"), "problem");
    if (!problem.empty()) workers_by_problem[problem].push_back(text_at(worker, "name"));
  }
  Sentences found;
  for (const auto& [problem, workers] : workers_by_problem)
    found.push_back(fmt::format("On {}, {}", abbreviated_list(workers), shortened(problem, 2000)));
  return found;
}

Sentences note_at(const Json& object, const char* field) {
  const std::string note = text_at(object, field);
  return note.empty() ? Sentences{} : Sentences{shortened(note, 2000)};
}

}  // namespace

Json find_problems(const Json& status) {
  Json problems = Json::array();
  const auto add = [&](const char* level, Sentences sentences) {
    if (sentences.size() > max_per_kind) {
      sentences[max_per_kind - 1] += more_like_it(sentences.size());
      sentences.resize(max_per_kind);
    }
    for (const std::string& text : sentences) problems.push_back({{"level", level}, {"text", text}});
  };
  add("error", stuck_tasks(status, false));
  add("error", failed_tasks(status));
  add("error", note_at(object_at(status, "checkpoint"), "problem"));
  add("warning", stuck_tasks(status, true));
  add("warning", silent_workers(status));
  add_lost_workers(problems, status);
  add("warning", faulty_gpus(status));
  add("warning", interpreted_kernels(status));
  add("warning", workers_near_limits(status));
  add("warning", slow_workers(status));
  add("warning", failed_transfers(status));
  add("warning", note_at(status, "jobs_note"));
  return problems;
}

}  // namespace weft::detail::dashboard
