#include "scheduler/core/graph/memory_policy.hpp"

#include <algorithm>

namespace weft::detail::scheduler {
namespace {

// No single reader frees a value that has more references than this, so its readers are not moved up.
constexpr std::size_t max_refs_to_promote = 4;
// Moving up a task with more inputs than this would not make it run much sooner.
constexpr std::size_t max_inputs_to_promote = 64;
constexpr std::size_t max_promotion_steps = 16384;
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
  std::vector<Task*> to_visit{&reader};
  for (std::size_t steps = max_promotion_steps; steps > 0 && !to_visit.empty(); --steps) {
    Task& next = *to_visit.back();
    to_visit.pop_back();
    if (next.promoted || !next.pending() || next.input_count > max_inputs_to_promote) continue;
    next.promoted = true;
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
  if (task.reading && active_readers_++ == 0) last_progress_ = now_;
}

bool MemoryPolicy::throttles_producer(const Task& task) {
  if (task.level != level::fresh_root || task.priority() > 0 || task.dependents.empty() || task.needs().cpus == 0)
    return false;
  const std::uint64_t allowed = workers_.total_memory() / unread_memory_divisor;
  if (task.function->mean_stored_bytes < settings_.large_value_bytes || allowed == 0 || unread_bytes_ < allowed)
    return false;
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
