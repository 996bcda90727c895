#include "scheduler/dashboard/history/worker_logs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "scheduler/dashboard/history/terminal_text.hpp"

namespace weft::detail::dashboard {
namespace {

using Entry = WorkerLog::Entry;

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::string lines_containing(std::string_view text, const std::string& lower_search) {
  const std::string lower = lower_case(std::string{text});
  std::string lines;
  for (std::size_t at = 0; (at = lower.find(lower_search, at)) != lower.npos;) {
    const std::size_t start = at == 0 ? 0 : lower.rfind('\n', at - 1) + 1;
    at = std::min(lower.find('\n', at), lower.size() - 1) + 1;
    lines += text.substr(start, at - start);
  }
  return lines;
}

std::string date_of(std::time_t time) {
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%F %T", ::localtime_r(&time, &local));
  return stamp.data();
}

/// Collects entries in any order, and keeps the newest that fit a size.
class NewestEntries {
 public:
  explicit NewestEntries(std::size_t max_bytes) : max_bytes_{max_bytes} {}

  /// `worker` must outlive this object.
  void add(const std::string& worker, Entry entry) {
    const std::uint64_t id = entry.id;
    bytes_ += rows_.emplace(id, Row{&worker, std::move(entry)}).first->second.bytes();
    while (bytes_ > max_bytes_ && rows_.size() > 1) {
      last_dropped_ = rows_.begin()->first;
      bytes_ -= rows_.begin()->second.bytes();
      rows_.erase(rows_.begin());
    }
  }

  /// No entry up to this id may be added any more. Zero if all have fitted.
  [[nodiscard]] std::uint64_t last_dropped() const { return last_dropped_; }

  [[nodiscard]] Json describe() const {
    Json list = Json::array();
    for (const auto& [id, row] : rows_) {
      const Entry& entry = row.entry;
      list.push_back({{"id", id},
                      {"at", entry.at},
                      {"worker", *row.worker},
                      {"task", entry.task},
                      {"note", entry.noted != 0},
                      {"text", entry.text}});
    }
    return list;
  }

 private:
  struct Row {
    const std::string* worker;
    Entry entry;

    [[nodiscard]] std::size_t bytes() const {
      constexpr std::size_t keys_and_numbers = 80;
      return keys_and_numbers + worker->size() + entry.task.size() + entry.text.size();
    }
  };

  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  std::uint64_t last_dropped_ = 0;
  std::map<std::uint64_t, Row> rows_;
};

}  // namespace

void WorkerLogs::append(const std::string& worker, std::string_view text, std::string_view task, double at) {
  const std::lock_guard lock{mutex_};
  logs_.touch(worker).append(text, task, at, last_id_);
}

void WorkerLogs::note(const std::string& worker, std::string_view line, double at) {
  const std::lock_guard lock{mutex_};
  logs_.touch(worker).note(line, at, last_id_);
}

std::vector<std::string> WorkerLogs::workers() const {
  const std::lock_guard lock{mutex_};
  std::vector<std::string> names;
  names.reserve(logs_.entries().size());
  for (const auto& [name, log] : logs_.entries()) names.push_back(name);
  return names;
}

WorkerLogs::Excerpt WorkerLogs::copy(const std::string& worker, std::uint64_t after) const {
  const std::lock_guard lock{mutex_};
  const auto found = logs_.entries().find(worker);
  if (found == logs_.entries().end()) return {};
  const WorkerLog& log = found->second.value;
  return {{std::ranges::upper_bound(log.entries(), after, {}, &Entry::id), log.entries().end()},
          log.last_dropped() > after};
}

std::string WorkerLogs::read(const std::string& worker) const {
  std::string text;
  for (const Entry& entry : copy(worker, 0).entries)
    text += entry.noted != 0 ? fmt::format("{} scheduler: {}", date_of(entry.noted), entry.text) : entry.text;
  // The dates may have taken the text over the limit.
  if (text.size() > WorkerLog::max_text_bytes)
    text.erase(0, text.find('\n', text.size() - WorkerLog::max_text_bytes - 1) + 1);
  return text;
}

Json WorkerLogs::find(const Query& query) const {
  std::unique_lock lock{mutex_};
  const std::uint64_t last = last_id_;  // Later entries are left to the next query, since some logs are read earlier.
  lock.unlock();
  const std::vector<std::string> names = workers();
  const std::string search = lower_case(query.search);
  NewestEntries newest{query.max_bytes};
  bool has_gap = false;
  for (const std::string& name : names) {
    if (!query.worker.empty() && name != query.worker) continue;
    Excerpt excerpt = copy(name, std::max(query.after, newest.last_dropped()));
    has_gap |= excerpt.has_gap;
    for (Entry& entry : excerpt.entries) {
      if (entry.id > last || entry.id <= newest.last_dropped()) continue;
      // Any task may flush the start of another's line, so only a whole line shows whose it is.
      if (entry.is_unfinished()) entry.task.clear();
      entry.text = plain_text(entry.text);
      if (lower_case(entry.task).find(search) == std::string::npos) entry.text = lines_containing(entry.text, search);
      if (!entry.text.empty()) newest.add(name, std::move(entry));
    }
  }
  return {{"workers", names},
          {"last", last},
          {"gap", has_gap || newest.last_dropped() != 0},
          {"entries", newest.describe()}};
}

}  // namespace weft::detail::dashboard
