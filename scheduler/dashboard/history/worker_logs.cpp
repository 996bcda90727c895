#include "scheduler/dashboard/history/worker_logs.hpp"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace weft::detail::dashboard {
namespace {

/// Appends `text`, and drops the start of a log that is then too long. The cut is at the end of a line, unless that
/// would drop over half of the log.
void append_bounded(std::string& log, std::string_view text) {
  constexpr std::size_t max_bytes = WorkerLogs::max_bytes_per_worker;
  log += text;
  if (log.size() <= max_bytes) return;
  const std::size_t excess = log.size() - max_bytes;
  const std::size_t line_end = log.find('\n', excess - 1);
  log = log.substr(line_end < excess + max_bytes / 2 ? line_end + 1 : excess);
}

}  // namespace

void WorkerLogs::append(const std::string& worker, std::string_view text) {
  const std::lock_guard lock{mutex_};
  append_bounded(logs_.touch(worker), text);
}

void WorkerLogs::note(const std::string& worker, std::string_view line) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%F %T", ::localtime_r(&now, &local));
  const std::lock_guard lock{mutex_};
  std::string& log = logs_.touch(worker);
  append_bounded(
      log, fmt::format("{}{} scheduler: {}\n", log.empty() || log.back() == '\n' ? "" : "\n", stamp.data(), line));
}

std::vector<std::string> WorkerLogs::workers() const {
  const std::lock_guard lock{mutex_};
  std::vector<std::string> names;
  names.reserve(logs_.entries().size());
  for (const auto& [name, log] : logs_.entries()) names.push_back(name);
  return names;
}

std::string WorkerLogs::read(const std::string& worker) const {
  const std::lock_guard lock{mutex_};
  const auto found = logs_.entries().find(worker);
  return found == logs_.entries().end() ? std::string{} : found->second.value;
}

}  // namespace weft::detail::dashboard
