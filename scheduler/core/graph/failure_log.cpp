#include "scheduler/core/graph/failure_log.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "common/base/hash.hpp"
#include "common/base/text.hpp"
#include "common/memory/spilled_value.hpp"
#include "common/protocol/failure_chain.hpp"

namespace weft::detail::scheduler {
namespace {

// When the log is full, this many of its oldest entries stay, and the one after them makes room.
constexpr std::size_t first_kept = 16;
constexpr std::size_t max_entries = 48;
constexpr std::size_t max_recent_causes = 1024;
constexpr std::size_t max_parents = 64;
constexpr std::size_t max_workers = 4096;
constexpr std::size_t max_message_length = 8000;
constexpr std::size_t hashed_at_each_end = 4096;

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

// Reading large arguments in full would hold the scheduler up, so only their ends count.
std::uint64_t hash_of_input(const Task& task) {
  if (is_spilled(task.payload)) return number(task.id);
  std::uint64_t hash = task.payload.size();
  for_each_part(task.payload, [&](const Bytes& part) {
    const std::size_t size = std::min(part.size(), hashed_at_each_end);
    hash = hash_bytes(part.view().substr(part.size() - size), hash_bytes(part.view().substr(0, size), hash));
  });
  for (const Task* dependency : task.dependencies) hash = hash_pair(hash, number(dependency->id));
  return hash;
}

bool has_failed_input(const Task& task) {
  return std::ranges::any_of(task.inputs(), [](const Task* input) { return input->state == TaskState::failed; });
}

FailureLog::Call call_of(const Task& task) { return {task.function->name, task.call_text()}; }

}  // namespace

void FailureLog::record(const Task& task, const Failure& failure, const std::string& reporter, Time now) {
  if (task.is_request()) return;  // The code that used the primitive gets the error, and may well handle it.
  // The task's worker has sent the failure after all.
  if (task.already_counted && !task.is_actor() && dropped_ != 0) --dropped_;
  const std::size_t passed_on_at = failure.text.find(passed_on_mark);
  const std::uint64_t cause =
      hash_bytes(without_worker_and_host(failure.text.substr(0, passed_on_at)).substr(0, max_message_length));
  if (passed_on_at != std::string::npos || has_failed_input(task)) {
    if (std::ranges::count(entries_, cause, &Entry::cause) + std::ranges::count(recent_causes_, cause) != 0) return;
  }

  // The failure of a setup or of a gang, and the lack of a worker, are the same whatever the task's input.
  const bool is_own =
      failure.text.starts_with(task.name()) && !task.in_gang() && failure.kind != Failure::Kind::unschedulable;
  const std::uint64_t input = is_own ? hash_of_input(task) : 0;
  const std::string& worker = failure.crashed_on.empty() ? reporter : failure.crashed_on;
  auto entry =
      std::ranges::find_if(entries_, [&](const Entry& each) { return each.cause == cause && each.input == input; });
  if (entry != entries_.end()) {
    ++entry->repeats;
  } else {
    add({++last_number_, now, call_of(task), worker, shortened(failure.text, max_message_length), cause, input});
    entry = std::prev(entries_.end());
    for (const Task* parent = task.parent(); parent != nullptr && entry->parents.size() < max_parents;
         parent = parent->parent())
      entry->parents.push_back(call_of(*parent));
  }
  if (!worker.empty() && entry->workers.size() < max_workers) entry->workers.insert(hash_bytes(worker));
}

void FailureLog::add(Entry entry) {
  if (entries_.size() == max_entries) {
    const auto oldest = entries_.begin() + first_kept;
    dropped_ += 1 + oldest->repeats;
    recent_causes_.push_back(oldest->cause);
    if (recent_causes_.size() > max_recent_causes) recent_causes_.pop_front();
    entries_.erase(oldest);
  }
  entries_.push_back(std::move(entry));
}

}  // namespace weft::detail::scheduler
