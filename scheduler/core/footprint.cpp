// The part of SchedulerCore that keeps memory low: readers of large values go first, then whatever else those readers
// lack, and tasks that only make more such values wait while too many are unread.

#include <algorithm>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

// A value that many read is not freed by any one of them, and a reader of many cannot be hurried.
constexpr std::size_t max_hurried_readers = 4;
constexpr std::size_t max_hurried_inputs = 64;
constexpr std::size_t max_promotions = 16384;
constexpr std::uint64_t unread_share_of_memory = 4;  // A quarter.
// A reader may be waiting, outside weft, for something that a producer does.
constexpr Duration patience_with_readers = std::chrono::seconds{10};
// What the scheduler keeps about a value on a worker takes about as much.
constexpr std::uint32_t tiny_value_limit = 256;

}  // namespace

// The value has just been made.
void SchedulerCore::await_readers(Task& value) {
  std::uint64_t& usual = value.function->usual_size;
  usual = usual == 0 ? value.extra->size : (3 * usual + value.extra->size) / 4;
  if (!is_bulky(value)) return;
  for (const TaskId id : value.dependents) {
    Task* reader = tasks_.find(id);
    if (reader != nullptr && reader->pending()) expect_reader(value, *reader);
  }
}

void SchedulerCore::expect_reader(Task& value, Task& reader) {
  if (value.needed_by > max_hurried_readers || reader.is_join()) return;
  if (!value.unread && !value.was_read) {
    value.unread = true;
    unread_bytes_ += value.extra->size;
  }
  if (reader.state == State::waiting) reader.level = std::max(reader.level, level::reader);
  std::vector<Task*> lacking{&reader};
  for (std::size_t looks = max_promotions; looks > 0 && !lacking.empty(); --looks) {
    Task& next = *lacking.back();
    lacking.pop_back();
    if (next.promoted || !next.pending() || next.input_count > max_hurried_inputs) continue;
    next.promoted = true;
    raise_level(next, level::later_root);
    lacking.insert(lacking.end(), next.inputs().rbegin(), next.inputs().rend());
  }
}

void SchedulerCore::mark_read(Task& value) {
  value.unread = false;
  value.was_read = true;
  unread_bytes_ -= value.extra->size;
  last_read_ = now_;
}

// The task has all of its inputs. One of negative priority would stand behind the very tasks that wait for it.
void SchedulerCore::begin_reading(Task& task) {
  if (unread_bytes_ == 0 || task.reading || task.priority() < 0 || task.level == level::fresh_root) return;
  task.reading =
      std::any_of(task.inputs().begin(), task.inputs().end(), [](const Task* input) { return input->unread; });
  if (task.reading && readers_++ == 0) last_read_ = now_;
}

bool SchedulerCore::holds_back(const Task& task) {
  if (task.durable && saves_lag()) return true;
  if (readers_ == 0 || task.level != level::fresh_root || task.priority() > 0 || task.dependents.empty() ||
      task.needs().cpus == 0)
    return false;
  const std::uint64_t allowed = workforce_.memory() / unread_share_of_memory;
  if (task.function->usual_size < settings_.bulky_bytes || allowed == 0 || unread_bytes_ < allowed) return false;
  if (now_ - last_read_ < patience_with_readers) return true;
  last_read_ = now_;
  return false;
}

// A full worker holds its tasks for others to take. It must be told when there are no others.
void SchedulerCore::deny_relief() {
  const auto may_help = [](const auto& entry) { return !entry.second->load.full && !entry.second->draining; };
  if (now_ < next_denial_ || std::any_of(workers().begin(), workers().end(), may_help)) return;
  next_denial_ = now_ + std::chrono::seconds{1};
  for (const auto& [name, worker] : workers()) {
    if (worker->load.full) mail(*worker).all_workers_full = true;
  }
}

void SchedulerCore::set_small_limit() {
  const std::uint64_t budget =
      small_limit_ == small_value_limit ? settings_.result_budget : settings_.result_budget / 2;
  const std::uint32_t limit = result_bytes_ > budget ? tiny_value_limit : std::uint32_t{small_value_limit};
  if (std::exchange(small_limit_, limit) == limit) return;
  for (const auto& [name, worker] : workers()) mail(*worker).small_limit = limit;
}

}  // namespace weft::detail
