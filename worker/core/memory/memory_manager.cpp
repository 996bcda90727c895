#include "worker/core/memory/memory_manager.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/base/check.hpp"
#include "common/base/units.hpp"
#include "common/memory/spilled_value.hpp"

namespace weft::detail::worker {
namespace {

using namespace std::chrono_literals;
using Status = FutureState::Status;

constexpr std::uint64_t max_batch_bytes = std::uint64_t{64} << 20;
// Spilling goes this far past its goal, so that small values share their writes.
constexpr std::uint64_t max_overshoot = std::uint64_t{4} << 20;

constexpr Duration warning_interval = 1min;
// A write that takes longer than this is warned of.
constexpr Duration slow_write = 10s;
// A write counts as hung after this timeout, plus the time that its bytes would take at the minimum rate.
constexpr Duration write_timeout = 5min;
constexpr double min_write_bytes_per_second = 10e6;

std::uint64_t saturating_sub(std::uint64_t from, std::uint64_t amount) { return from - std::min(from, amount); }

}  // namespace

Watermarks::Watermarks(const CoreSettings& settings)
    : small_task{settings.memory_limit / 32 / std::max(1U, settings.slots)},
      min_resident{settings.memory_limit / 32},
      spill{settings.memory_limit / 10 * 6},
      pause{settings.memory_limit / 10 * 8},
      critical{settings.memory_limit / 10 * 9} {}

// A measurement does not show which task uses the memory, so a change is shared equally among the tasks that compute.
void MemoryManager::on_measured(std::uint64_t resident_bytes) {
  const std::uint64_t before =
      std::exchange(unmanaged_bytes_, saturating_sub(resident_bytes, buffer_.bytes() + reading_bytes_));
  // Pages that the allocator has kept from freed values now count as unmanaged, but are no task's growth.
  const std::uint64_t retained = buffer_.take_small_freed_bytes();
  const std::int64_t change = unmanaged_bytes_ > before
                                  ? static_cast<std::int64_t>(saturating_sub(unmanaged_bytes_ - before, retained))
                                  : -static_cast<std::int64_t>(before - unmanaged_bytes_);
  std::int64_t computing = 0;
  for (const TaskThread& thread : slots_.holders()) computing += !thread.in_grace;
  for (const TaskThread& thread : slots_.holders()) {
    if (thread.in_grace) continue;
    LocalTask& task = *thread.top;
    task.growth_bytes += change / computing;
    task.peak_bytes = std::max(task.peak_bytes, task.used_bytes());
    task.stats->memory_estimate = std::max(task.stats->memory_estimate, task.peak_bytes);
  }
  check_slow_write();
}

void MemoryManager::update_estimates(LocalTask& task, const Value& result) {
  FunctionStats& stats = *task.stats;
  const std::uint64_t result_bytes = result.size() > client::tiny_value_limit ? detail::spillable_bytes(result) : 0;
  stats.has_finished = true;
  stats.result_estimate = std::max(result_bytes, stats.result_estimate / 2);
  stats.memory_estimate = std::max({task.peak_bytes, stats.result_estimate, stats.memory_estimate / 4 * 3});
  // The result moves to the spill buffer, and the rest of the task's memory is presumably free again.
  unmanaged_bytes_ = saturating_sub(unmanaged_bytes_, task.used_bytes());
}

std::uint64_t MemoryManager::reserved_bytes(const TaskThread* except) const {
  std::uint64_t bytes = 0;
  for (const TaskThread& thread : slots_.holders()) {
    if (&thread != except) bytes += saturating_sub(thread.top->reserved_bytes, thread.top->used_bytes());
  }
  return bytes;
}

void MemoryManager::spill(std::uint64_t wanted, const LocalTask* next) {
  const std::uint64_t min_resident = watermarks_.min_resident;
  const std::uint64_t unspillable = unmanaged_bytes_ + reading_bytes_ + wanted;
  const std::uint64_t target = std::max(min_resident, saturating_sub(watermarks_.spill, unspillable));
  if (buffer_.staying_bytes() <= target) return;

  const std::uint64_t in_use_after = buffer_.clock();
  const auto protect_inputs = [&](const LocalTask& task) {
    if (task.inputs.size() > max_examined_inputs) return;
    for (const FutureState* input : task.inputs) buffer_.touch(input->value);
  };
  for (const TaskThread& thread : slots_.holders()) protect_inputs(*thread.top);
  if (next != nullptr) {
    protect_inputs(*next);
    buffer_.touch(next->arguments);
  }
  const bool may_write = !disk_.writing && (disk_.healthy() || context_.host.now() >= disk_.retry_time());
  std::vector<SpillItem> batch =
      buffer_.evict({.target_bytes = target - std::min(min_resident, max_overshoot),
                     .max_bytes = std::max(min_resident, saturating_sub(watermarks_.pause, unspillable)),
                     .in_use_after = in_use_after,
                     .batch_bytes = may_write ? std::min(2 * min_resident, max_batch_bytes) : 0});
  if (batch.empty()) return;
  disk_.writing = true;
  disk_.write_began = context_.host.now();
  context_.host.write_to_disk(std::move(batch));
}

bool MemoryManager::make_room(std::uint64_t bytes) {
  if (context_.settings.memory_limit == 0) return true;
  spill(bytes + reserved_bytes(), nullptr);
  return !disk_.writing || !disk_.healthy() || used_bytes() + bytes <= watermarks_.pause;
}

bool MemoryManager::may_fetch(std::uint64_t size, std::uint64_t bytes_in_flight, bool can_wait) {
  const std::uint64_t limit = context_.settings.memory_limit;
  if (limit == 0) return true;
  if (bytes_in_flight != 0 && bytes_in_flight + size > limit / 8) return false;
  if (can_wait && used_bytes() + bytes_in_flight + size > watermarks_.spill) return false;
  return make_room(bytes_in_flight + size);
}

void MemoryManager::on_written(std::vector<SpillItem> batch, const std::string& error) {
  for (SpillItem& item : batch) {
    // Only a task that the scheduler knows can be computed again if its file is damaged.
    if (FutureState* future = buffer_.future_of(item)) reporter_.ensure_reported(*future);
    buffer_.on_written(std::move(item));
  }
  batch.clear();
  disk_.writing = disk_.hung = false;
  disk_.error = error;
  if (error.empty()) return;
  disk_.failed_at = context_.host.now();
  warn_of_disk(disk_.failed_at, error);
}

void MemoryManager::warn_of_disk(Time now, const std::string& error) {
  if (now < next_warning_) return;
  next_warning_ = now + warning_interval;
  context_.host.warn(fmt::format("worker {} keeps values in memory, because it {}", context_.settings.name, error));
}

void MemoryManager::check_slow_write() {
  const Time now = context_.host.now();
  const Duration waited = now - disk_.write_began;
  if (!disk_.writing || waited < slow_write) return;
  const std::uint64_t bytes = buffer_.bytes() - buffer_.staying_bytes();
  const std::string error =
      fmt::format("has been writing {} under {} for {}. Check that disk, or set --local-directory to a faster one.",
                  format_bytes(bytes), context_.host.spill_directory(), format_duration(waited));
  warn_of_disk(now, error);
  if (waited < write_timeout + from_seconds(static_cast<double>(bytes) / min_write_bytes_per_second)) return;
  disk_.hung = true;
  disk_.error = error;
}

std::optional<Value> MemoryManager::use(FutureState& future) {
  if (future.status() == Status::spilled) return std::nullopt;
  if (future.status() == Status::resident) buffer_.touch(future.value);
  return future.value;
}

std::optional<Value> MemoryManager::begin_read(FutureState& future, LocalTask* reader) {
  WEFT_CHECK(future.status() == Status::spilled);
  const std::uint64_t size = future.value.size();
  if (future.being_read) return std::nullopt;
  // The reader's reservation includes this value, which must not count twice.
  const std::uint64_t reserved = reader != nullptr ? std::min(reader->reserved_bytes, size) : 0;
  if (reader != nullptr) reader->reserved_bytes -= reserved;
  if (!make_room(size)) {
    if (reader != nullptr) reader->reserved_bytes += reserved;
    return std::nullopt;
  }
  future.being_read = true;
  reading_bytes_ += size;
  return future.value;
}

void MemoryManager::end_read(FutureState& future, const Value& spilled, const std::optional<Value>& read) {
  future.being_read = false;
  reading_bytes_ -= spilled.size();
  if (!read || future.status() != Status::spilled) return;
  future.value = *read;
  buffer_.add_read_back(future, spilled);
  future.set_status(Status::resident);
}

void MemoryManager::check_invariants(const TaskTable& tasks) const {
  std::size_t buffered = 0;
  tasks.for_each_future([&](const FutureState& future) {
    WEFT_CHECK((future.status() == Status::resident) == buffer_.contains(future.value));
    WEFT_CHECK((future.status() == Status::spilled) == is_spilled(future.value));
    WEFT_CHECK(future.status() != Status::spilled || future.has_id());
    buffered += buffer_.contains(future.value);
    const LocalTask* task = task_of(future);
    if (task == nullptr || !buffer_.contains(task->arguments)) return;
    WEFT_CHECK(task->stage <= LocalTask::Stage::ready && future.has_id());
    ++buffered;
  });
  buffer_.check_invariants();
  WEFT_CHECK(buffered == buffer_.size() && (disk_.writing || buffer_.staying_bytes() == buffer_.bytes()));
}

}  // namespace weft::detail::worker
