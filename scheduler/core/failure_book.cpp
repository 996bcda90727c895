#include "scheduler/core/failure_book.hpp"

#include <array>

#include "common/base/hash.hpp"
#include "common/base/text.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t first_kept = 16;
constexpr std::size_t max_entries = 48;
constexpr std::size_t max_parents = 64;
constexpr std::size_t max_workers = 4096;
constexpr std::size_t longest_message = 4000;

// weft's own words about a failure name a worker, and sometimes its host, in the first line.
std::string without_places(std::string text) {
  using Marks = std::pair<std::string_view, std::string_view>;
  constexpr std::array places{Marks{" on worker ", " threw "}, Marks{" on worker ", ", on try "},
                              Marks{", worker ", " on host "}, Marks{" on host ", " "}};
  for (const auto& [opening, closing] : places) {
    const std::string_view line = std::string_view{text}.substr(0, text.find('\n'));
    const std::size_t found = line.find(opening);
    if (found == line.npos) continue;
    const std::size_t start = found + opening.size();
    if (const std::size_t end = line.find(closing, start); end != line.npos) text.erase(start, end - start);
  }
  return text;
}

}  // namespace

void FailureBook::note(const Task& task, const Failure& failure, const std::string& worker, Time now) {
  // Each task that an error passes through adds a line that starts like this.
  const std::size_t passed_on_at = failure.text.find("\nin task ");
  const std::uint64_t cause =
      hash_bytes(without_places(failure.text.substr(0, passed_on_at)).substr(0, longest_message));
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
  Entry& entry =
      entries_.emplace_back(Entry{now, task.function->name, worker, shortened(failure.text, longest_message), cause});
  count_worker(entry);
  for (const Task* child = &task;
       child->family && child->family->parent != nullptr && entry.parents.size() < max_parents;) {
    child = child->family->parent;
    entry.parents.push_back(child->function->name);
  }
}

}  // namespace weft::detail
