#include "worker/core/memory/memory_admission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/check.hpp"
#include "common/base/units.hpp"
#include "common/memory/spilled_value.hpp"

namespace weft::detail::worker {
namespace {

using namespace std::chrono_literals;

// A small task of a function that has never finished here waits at most this long for running tasks, since it may be
// the very task that they are waiting for.
constexpr Duration new_function_timeout = 2s;
constexpr Duration min_hold_for_warning = 10s;
constexpr Duration warning_interval = 10min;
// With a full disk, a task fails only after this long. That gives the program time to drop some futures, and another
// worker that could run the task time to become idle.
constexpr Duration disk_full_timeout = 3s;
// With a full disk, a task with special needs fails after this long even if other workers have memory, since they may
// be unable to run it.
constexpr Duration special_needs_timeout = 5min;
// How long the scheduler's word holds that all workers are full.
constexpr Duration all_workers_full_ttl = 3s;
// How many ready tasks are examined in the search for one that fits, and in the search for unschedulable ones.
constexpr std::size_t max_backfill_candidates = 16;
constexpr std::size_t max_unschedulable_candidates = 1024;

std::uint64_t declared_memory(const LocalTask& task) { return task.policy ? task.policy->needs.memory : 0; }

// How much must be read back from disk before the task can run.
std::uint64_t bytes_to_read(const LocalTask& task) {
  std::uint64_t bytes = task.arguments_spillable && is_spilled(task.arguments) ? task.arguments.size() : 0;
  if (task.inputs.size() > MemoryManager::max_examined_inputs) return bytes + task.input_bytes;
  for (const FutureState* input : task.inputs) {
    if (input->status() == FutureState::Status::spilled && !input->being_read) bytes += input->value.size();
  }
  return bytes;
}

}  // namespace

// Also sets the task's reservation, and starts to spill for it. `parent_thread` is null unless it would run inline.
MemoryAdmission::BlockReason MemoryAdmission::check(LocalTask& task, const TaskThread* parent_thread) {
  if (context_.settings.memory_limit == 0) return BlockReason::none;
  const FunctionStats& stats = *task.stats;
  const Watermarks& watermarks = memory_.watermarks();
  const DiskState& disk = memory_.disk();
  const std::uint64_t need = std::max(declared_memory(task), stats.memory_estimate) + bytes_to_read(task);
  task.reserved_bytes = need;
  if (need == 0) return BlockReason::none;
  const bool is_small = need <= watermarks.small_task;
  const std::uint64_t reserved = is_small ? 0 : memory_.reserved_bytes(parent_thread);
  memory_.spill(reserved + need, &task);
  const std::uint64_t total = memory_.used_bytes() + reserved + need;
  if (total <= watermarks.pause) return BlockReason::none;

  if (disk.healthy()) {
    if (disk.writing && !(is_small && stats.has_finished && stats.result_estimate == 0)) return BlockReason::spilling;
  } else if (stats.result_estimate > 0 && memory_.spillable_bytes() > watermarks.min_resident &&
             // If a retry is due and no write has begun, nothing could be spilled even with a healthy disk.
             (disk.writing || context_.host.now() < disk.retry_time())) {
    // A task whose inputs are as large as its result may free them, so it starts unless memory is critical.
    if (task.input_bytes < stats.result_estimate || total > watermarks.critical) return BlockReason::disk_full;
  }
  // The scheduler has made sure that declared memory fits. A gang's other members hold their slots while one waits.
  if (declared_memory(task) != 0 || task.in_gang() || (is_small && stats.has_finished)) return BlockReason::none;
  if (is_small && blocked_since_ && context_.host.now() - *blocked_since_ >= new_function_timeout)
    return BlockReason::none;
  for (const TaskThread& thread : slots_.holders()) {
    const bool will_free_memory =
        !thread.in_grace && std::max(thread.top->reserved_bytes, thread.top->used_bytes()) > watermarks.small_task;
    if (&thread != parent_thread && will_free_memory) return BlockReason::running_tasks;
  }
  return BlockReason::none;
}

LocalTask* MemoryAdmission::choose_by_memory(LocalTask& first) {
  Host& host = context_.host;
  reason_ = check(first, nullptr);
  if (reason_ == BlockReason::none) {
    blocked_since_.reset();
    if (first.stats->result_estimate > first.input_bytes) full_since_ = report_full_until_ = std::nullopt;
    return &first;
  }
  if (!blocked_since_) blocked_since_ = host.now();
  if (reason_ == BlockReason::disk_full) {
    full_since_ = full_since_.value_or(host.now());
    report_full_until_ = host.now() + 2 * disk_full_timeout;
  }
  context_.outbox.arm_tick();

  LocalTask* chosen = nullptr;
  std::size_t candidates_left = max_backfill_candidates;
  slots_.ready().visit_backwards(!slots_.takes_roots(), [&](LocalTask& task) {
    const bool may_overtake = task.stats != first.stats && task.cpus <= slots_.free_slots();
    if (may_overtake && check(task, nullptr) == BlockReason::none &&
        (task.reserved_bytes <= memory_.watermarks().small_task || reason_ == BlockReason::disk_full))
      chosen = &task;
    return chosen == nullptr && --candidates_left > 0;
  });
  if (chosen != nullptr && !chosen->stats->has_finished) blocked_since_ = host.now();
  return chosen;
}

std::vector<FutureState*> MemoryAdmission::review() {
  if (reason_ == BlockReason::none) return {};
  if (slots_.ready().empty()) {
    reason_ = BlockReason::none;
    blocked_since_.reset();
    context_.outbox.arm_tick();
    return {};
  }
  const Time now = context_.host.now();
  if (reason_ == BlockReason::disk_full) return find_unschedulable(now);
  if (now - *blocked_since_ < min_hold_for_warning || now < next_warning_) return {};
  next_warning_ = now + warning_interval;
  context_.host.warn(
      fmt::format("worker {} has held {} back for {}: it uses {} of its {} of memory, {}", context_.settings.name,
                  slots_.ready().top()->description(), format_duration(now - *blocked_since_),
                  format_bytes(memory_.used_bytes()), format_bytes(context_.settings.memory_limit),
                  reason_ == BlockReason::spilling
                      ? "and values are still being written to disk. Give it a faster --local-directory."
                      : "and its running tasks need the rest. Raise --memory-limit, or lower --nthreads."));
  return {};
}

// By the end of the timeout, an idle worker would have taken over any held task that it can run.
std::vector<FutureState*> MemoryAdmission::find_unschedulable(Time now) {
  const DiskState& disk = memory_.disk();
  if (!full_since_ || now - *full_since_ < disk_full_timeout) return {};
  // One more write must fail after the timeout, in case the disk has recovered.
  if (!disk.hung && disk.failed_at < *full_since_ + disk_full_timeout) return {};
  const bool special_needs_expired = now - *full_since_ >= special_needs_timeout;
  std::vector<FutureState*> unschedulable;
  std::size_t candidates_left = max_unschedulable_candidates;
  slots_.ready().visit_backwards(false, [&](LocalTask& task) {
    const bool has_no_other_worker = task.pinned || now < all_workers_full_until_ ||
                                     (special_needs_expired && !policy_of(task.policy).needs.plain());
    if (has_no_other_worker && check(task, nullptr) == BlockReason::disk_full && (!disk.writing || disk.hung))
      client::FutureTable::retain(*unschedulable.emplace_back(task.future));
    return --candidates_left > 0;
  });
  if (!unschedulable.empty()) report_full_until_.reset();
  return unschedulable;
}

FailurePtr MemoryAdmission::out_of_memory(const LocalTask& task) const {
  return make_failure(Failure::Kind::unschedulable,
                      fmt::format("{} cannot start: worker {} uses {} of its {} of memory, {} of it for "
                                  "values, and {} Dropping futures that have been used makes room too.",
                                  task.description(), context_.settings.name, format_bytes(memory_.used_bytes()),
                                  format_bytes(context_.settings.memory_limit), format_bytes(memory_.spillable_bytes()),
                                  memory_.disk().error));
}

void MemoryAdmission::on_all_workers_full() { all_workers_full_until_ = context_.host.now() + all_workers_full_ttl; }

void MemoryAdmission::check_invariants() const {
  const TaskThread* resuming = slots_.next_resuming();
  const LocalTask* next = resuming != nullptr ? resuming->top : slots_.next_ready();
  if (next == nullptr || next->cpus > slots_.free_slots()) return;
  WEFT_CHECK(resuming == nullptr && reason_ != BlockReason::none);
  WEFT_CHECK(reason_ != BlockReason::spilling || memory_.disk().writing);
  WEFT_CHECK(reason_ != BlockReason::running_tasks || !slots_.holders().empty());
  WEFT_CHECK(reason_ != BlockReason::disk_full || !memory_.disk().healthy());
}

}  // namespace weft::detail::worker
