#include "scheduler/dashboard/logbook.hpp"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace weft::detail::dashboard {
namespace {

void add_to(std::string& log, std::string_view text) {
  constexpr std::size_t most = Logbook::max_bytes_each;
  log += text;
  if (log.size() <= most) return;
  const std::size_t excess = log.size() - most;
  const std::size_t line_end = log.find('\n', excess - 1);
  log = log.substr(line_end < excess + most / 2 ? line_end + 1 : excess);
}

}  // namespace

void Logbook::append(const std::string& worker, std::string_view text) {
  const std::lock_guard lock{mutex_};
  add_to(logs_.hear_from(worker), text);
}

void Logbook::note(const std::string& worker, std::string_view line) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%F %T", ::localtime_r(&now, &local));
  const std::lock_guard lock{mutex_};
  std::string& log = logs_.hear_from(worker);
  add_to(log, fmt::format("{}{} scheduler: {}\n", log.empty() || log.back() == '\n' ? "" : "\n", stamp.data(), line));
}

std::vector<std::string> Logbook::workers() const {
  const std::lock_guard lock{mutex_};
  std::vector<std::string> names;
  names.reserve(logs_.entries().size());
  for (const auto& [name, log] : logs_.entries()) names.push_back(name);
  return names;
}

std::string Logbook::read(const std::string& worker) const {
  const std::lock_guard lock{mutex_};
  const auto found = logs_.entries().find(worker);
  return found == logs_.entries().end() ? std::string{} : found->second.value;
}

}  // namespace weft::detail::dashboard
