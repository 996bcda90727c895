#include "scheduler/core/graph/memory_policy.hpp"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

namespace weft::detail::scheduler {
namespace {

// No single reader frees a value that has more references than this, so its readers are not moved up.
constexpr std::size_t max_refs_to_promote = 4;
// Moving up a task with more inputs than this would not make it run much sooner.
constexpr std::size_t max_inputs_to_promote = 64;
constexpr std::size_t max_promotion_steps = 16384;
// A reader that lacks more tasks than this moves none up if any of them has other dependents. Their values would pile
// up for those dependents, whose other inputs were left behind.
constexpr std::size_t max_promoted_with_shared = 8;
// A walk that gives up after more tasks than this is not repeated for the next value.
constexpr std::size_t max_repeated_steps = 64;
constexpr std::size_t max_backlog_steps = 4096;
constexpr std::size_t max_descendants = 16;
// Unread values may take this fraction of the cluster's memory: a quarter.
constexpr std::uint64_t unread_memory_divisor = 4;
// After this long without a read, one producer is let through: a reader may be waiting, outside weft, for something
// that a producer does.
constexpr Duration reader_timeout = std::chrono::seconds{10};

}  // namespace

void MemoryPolicy::on_stored(Task& value) {
  std::uint64_t& mean = value.function->mean_stored_bytes;
  mean = mean == 0 ? value.extra->size : (3 * mean + value.extra->size) / 4;
}

std::vector<Task*> MemoryPolicy::expect_reader(Task& value, Task& reader) {
  std::vector<Task*> promoted;
  if (value.ref_count > max_refs_to_promote || reader.is_join()) return promoted;
  if (value.extra->read_state == Task::ReadState::no_reader) {
    value.extra->read_state = Task::ReadState::unread;
    unread_bytes_ += value.extra->size;
  }
  if (reader.state == TaskState::waiting) reader.level = std::max(reader.level, level::reader);
  std::vector<Task*> to_visit{&reader}, visited;
  bool is_any_shared = false;
  for (std::size_t steps = max_promotion_steps; steps > 0 && !to_visit.empty(); --steps) {
    Task& next = *to_visit.back();
    to_visit.pop_back();
    if (next.promoted || !next.pending() || next.input_count > max_inputs_to_promote) continue;
    next.promoted = true;
    visited.push_back(&next);
    is_any_shared |= &next != &reader && next.dependents.size() > 1;
    if (is_any_shared && visited.size() > max_promoted_with_shared) {
      for (Task* task : visited) task->promoted = visited.size() > max_repeated_steps;
      return {};
    }
    if (next.level < level::later_root) promoted.push_back(&next);
    to_visit.insert(to_visit.end(), next.inputs().rbegin(), next.inputs().rend());
  }
  return promoted;
}

void MemoryPolicy::mark_read(Task& value) {
  value.extra->read_state = Task::ReadState::read;
  unread_bytes_ -= value.extra->size;
  last_progress_ = now_;
}

// A reader with a negative priority is not counted, because it is queued behind the producers that would wait for it.
void MemoryPolicy::begin_reading(Task& task) {
  if (task.reading || task.priority() < 0 || task.level == level::fresh_root) return;
  task.reading = std::ranges::any_of(task.inputs(), &Task::is_unread);
  if (!task.reading) return;
  if (active_readers_.empty()) last_progress_ = now_;
  active_readers_.insert(task.id);
  backlog_.reset();
}

// The backlog is the readers that have yet to start, and that wait for nothing but a worker or other readers. One that
// has started does not count, or a single slow reader would hold the producers back.
MemoryPolicy::ReaderBacklog MemoryPolicy::find_backlog(std::uint64_t enough_bytes) const {
  ReaderBacklog backlog{.time = now_};
  std::size_t steps = 0;
  std::uint64_t bytes = 0;
  absl::flat_hash_set<const Task*> counted;
  absl::flat_hash_map<const Task*, std::uint32_t> inputs_to_come;
  for (auto first = active_readers_.begin(); first != active_readers_.end() && steps < max_backlog_steps; ++first) {
    for (std::vector<const Task*> to_visit{graph_.find(*first)}; !to_visit.empty() && steps < max_backlog_steps;) {
      const Task& reader = *to_visit.back();
      to_visit.pop_back();
      steps += 1 + reader.input_count + reader.dependents.size();
      const bool has_started = reader.state == TaskState::assigned && reader.assignment.started;
      for (const Task* input : reader.inputs().first(has_started ? 0 : reader.input_count)) {
        if (!input->is_unread() || !counted.insert(input).second) continue;
        bytes += input->extra->size;
        backlog.functions.insert(reader.function);
      }
      for (const TaskId id : reader.dependents) {
        const Task* next = graph_.find(id);
        if (next != nullptr && ++inputs_to_come[next] == next->missing_inputs) to_visit.push_back(next);
      }
    }
  }
  if (bytes < enough_bytes && steps < max_backlog_steps) backlog.functions.clear();
  return backlog;
}

// Whether a task of one of the backlog's functions depends on the producer. If that is costly to tell, it is assumed.
bool MemoryPolicy::feeds_backlog(const Task& producer) const {
  if (backlog_->functions.empty()) return false;
  std::vector<const Task*> found{&producer};
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const TaskId id : found[i]->dependents) {
      const Task* next = graph_.find(id);
      if (next == nullptr) continue;
      if (backlog_->functions.contains(next->function) || found.size() == max_descendants) return true;
      found.push_back(next);
    }
  }
  return false;
}

bool MemoryPolicy::throttles_producer(const Task& task) {
  // A producer may have become critical before the size of its function's results was known.
  const bool is_fresh =
      task.level == level::fresh_root || (task.level == level::critical && task.own_inputs().empty() && !task.promoted);
  if (!is_fresh || task.priority() > 0 || task.dependents.empty() || task.needs().cpus == 0) return false;
  const std::uint64_t allowed = workers_.total_memory() / unread_memory_divisor;
  if (task.function->mean_stored_bytes < settings_.large_value_bytes || allowed == 0 || unread_bytes_ < allowed)
    return false;
  if (!backlog_ || backlog_->time != now_) backlog_ = find_backlog(allowed / 2);
  if (!feeds_backlog(task)) return false;
  if (now_ - last_progress_ < reader_timeout) return true;
  last_progress_ = now_;
  return false;
}

void MemoryPolicy::notify_if_all_workers_full() {
  const auto has_space = [](const auto& entry) { return !entry.second->load.full && !entry.second->draining; };
  if (now_ < next_full_notice_ || std::ranges::any_of(workers_.by_name(), has_space)) return;
  next_full_notice_ = now_ + std::chrono::seconds{1};
  for (const auto& [name, worker] : workers_.by_name()) {
    if (worker->load.full) outbox_.to(*worker).all_workers_full = true;
  }
}

}  // namespace weft::detail::scheduler
