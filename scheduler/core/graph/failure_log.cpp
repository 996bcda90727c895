#include "scheduler/core/graph/failure_log.hpp"

#include <array>
#include <string_view>
#include <utility>

#include "common/base/hash.hpp"
#include "common/base/text.hpp"

namespace weft::detail::scheduler {
namespace {

// When the log is full, this many of its oldest entries stay, and the one after them makes room.
constexpr std::size_t first_kept = 16;
constexpr std::size_t max_entries = 48;
constexpr std::size_t max_parents = 64;
constexpr std::size_t max_workers = 4096;
constexpr std::size_t max_message_length = 4000;

// The first line that weft writes about a failure names a worker, and sometimes the worker's host.
std::string without_worker_and_host(std::string text) {
  using Delimiters = std::pair<std::string_view, std::string_view>;
  constexpr std::array delimiters{Delimiters{" on worker ", " threw "}, Delimiters{" on worker ", ", on try "},
                                  Delimiters{", worker ", " on host "}, Delimiters{" on host ", " "}};
  for (const auto& [opening, closing] : delimiters) {
    const std::string_view line = std::string_view{text}.substr(0, text.find('\n'));
    const std::size_t found = line.find(opening);
    if (found == line.npos) continue;
    const std::size_t start = found + opening.size();
    if (const std::size_t end = line.find(closing, start); end != line.npos) text.erase(start, end - start);
  }
  return text;
}

}  // namespace

void FailureLog::record(const Task& task, const Failure& failure, const std::string& worker, Time now) {
  // Each task that an error passes through adds a line that starts with these words.
  const std::size_t passed_on_at = failure.text.find("\nin task ");
  const std::uint64_t cause =
      hash_bytes(without_worker_and_host(failure.text.substr(0, passed_on_at)).substr(0, max_message_length));
  const auto count_worker = [&](Entry& entry) {
    if (!worker.empty() && entry.workers.size() < max_workers) entry.workers.insert(hash_bytes(worker));
  };
  for (Entry& entry : entries_) {
    if (entry.cause != cause) continue;
    if (passed_on_at != std::string::npos) return;
    ++entry.repeats;
    return count_worker(entry);
  }
  if (entries_.size() == max_entries) entries_.erase(entries_.begin() + first_kept);
  Entry& entry = entries_.emplace_back(
      Entry{now, task.function->name, worker, shortened(failure.text, max_message_length), cause});
  count_worker(entry);
  for (const Task* child = &task;
       child->family && child->family->parent != nullptr && entry.parents.size() < max_parents;) {
    child = child->family->parent;
    entry.parents.push_back(child->function->name);
  }
}

}  // namespace weft::detail::scheduler
