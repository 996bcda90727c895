// The part of WorkerCore that keeps the process under its memory limit by moving values to disk and back.

#include <fmt/core.h>

#include <algorithm>

#include "common/base/check.hpp"
#include "common/base/units.hpp"
#include "worker/core/spilled.hpp"
#include "worker/core/worker_core.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t max_batch_bytes = std::uint64_t{64} << 20;
// Spilling goes this far past its goal, so that small values share their writes.
constexpr std::uint64_t max_overshoot = std::uint64_t{4} << 20;

constexpr Duration time_between_warnings = 1min;
constexpr Duration slow_write = 10s;
// A write counts as failed after this long, and as long again as it would take at this pace.
constexpr Duration patience_with_write = 5min;
constexpr double slowest_bytes_per_second = 10e6;

std::uint64_t less(std::uint64_t amount, std::uint64_t taken) { return amount - std::min(amount, taken); }

}  // namespace

WorkerCore::Marks::Marks(const Settings& settings)
    : modest{settings.memory_limit / 32 / std::max(1U, settings.slots)},
      floor{settings.memory_limit / 32},
      target{settings.memory_limit / 10 * 6},
      ceiling{settings.memory_limit / 10 * 8},
      brim{settings.memory_limit / 10 * 9} {}

Cell::State WorkerCore::shelve(Cell& cell) {
  if (is_spilled(cell.value)) return Cell::State::spilled;
  if (settings_.memory_limit == 0 || spillable_bytes(cell.value) == 0) return Cell::State::ready;
  shelf_.add(cell.value, &cell);
  return Cell::State::resident;
}

// The job has been reported, so the scheduler has its arguments too, should this copy be lost.
void WorkerCore::shelve_arguments(Job& job) {
  if (settings_.memory_limit == 0 || job.routine->function == nullptr || spillable_bytes(job.arguments) == 0) return;
  shelf_.add(job.arguments, nullptr);
  job.arguments_shelved = true;
}

std::uint64_t WorkerCore::claimed_bytes(const Strand* except) const {
  std::uint64_t bytes = 0;
  for (const Strand& strand : holding_) {
    if (&strand != except) bytes += less(strand.top->claim, strand.top->taken());
  }
  return bytes;
}

void WorkerCore::spill(std::uint64_t wanted, const Job* next) {
  const std::uint64_t rest = other_bytes_ + reading_bytes_ + wanted;
  const std::uint64_t keep = std::max(marks_.floor, less(marks_.target, rest));
  if (shelf_.staying_bytes() <= keep) return;

  const std::uint64_t in_use_after = shelf_.clock();
  const auto protect_inputs = [&](const Job& job) {
    if (job.inputs.size() > few_inputs) return;
    for (const Cell* input : job.inputs) shelf_.touch(input->value);
  };
  for (const Strand& strand : holding_) protect_inputs(*strand.top);
  if (next != nullptr) {
    protect_inputs(*next);
    shelf_.touch(next->arguments);
  }
  const bool may_write =
      !writing_ && (disk_trouble_.empty() || host_.now() >= write_failed_at_ + pause_after_failed_write);
  std::vector<Spill> batch = shelf_.shed({.keep = keep - std::min(marks_.floor, max_overshoot),
                                          .most = std::max(marks_.floor, less(marks_.ceiling, rest)),
                                          .in_use_after = in_use_after,
                                          .batch_bytes = may_write ? std::min(2 * marks_.floor, max_batch_bytes) : 0});
  if (batch.empty()) return;
  writing_ = true;
  write_began_ = host_.now();
  host_.write_out(std::move(batch));
}

bool WorkerCore::make_room(std::uint64_t bytes) {
  if (settings_.memory_limit == 0) return true;
  spill(bytes + claimed_bytes(), nullptr);
  return !writing_ || !disk_trouble_.empty() || used_bytes() + bytes <= marks_.ceiling;
}

void WorkerCore::written(std::vector<Spill> batch, const std::string& trouble) {
  for (Spill& spill : batch) {
    // Only a task that the scheduler knows can be computed again if its file is damaged.
    if (Cell* cell = shelf_.cell_of(spill); cell != nullptr && !cell->named()) name(*cell);
    shelf_.settle(std::move(spill));
  }
  batch.clear();
  writing_ = write_hangs_ = false;
  disk_trouble_ = trouble;
  if (trouble.empty()) {
    full_since_ = called_full_until_ = std::nullopt;
  } else {
    write_failed_at_ = host_.now();
    warn_of_disk(write_failed_at_, trouble);
  }
  stir();
  catch_up();
}

void WorkerCore::warn_of_disk(Time now, const std::string& trouble) {
  if (now < next_disk_warning_) return;
  next_disk_warning_ = now + time_between_warnings;
  host_.warn(fmt::format("worker {} keeps values in memory, because it {}", settings_.name, trouble));
}

void WorkerCore::watch_write() {
  const Time now = host_.now();
  const Duration waited = now - write_began_;
  if (!writing_ || waited < slow_write) return;
  const std::uint64_t bytes = shelf_.bytes() - shelf_.staying_bytes();
  const std::string trouble =
      fmt::format("has been writing {} under {} for {}. Check that disk, or set --local-directory to a faster one.",
                  format_bytes(bytes), host_.spill_place(), format_duration(waited));
  warn_of_disk(now, trouble);
  if (waited < patience_with_write + from_seconds(static_cast<double>(bytes) / slowest_bytes_per_second)) return;
  write_hangs_ = true;
  disk_trouble_ = trouble;
}

std::optional<Value> WorkerCore::use(Cell& cell) {
  if (cell.current() == Cell::State::spilled) return std::nullopt;
  if (cell.current() == Cell::State::resident) shelf_.touch(cell.value);
  return cell.value;
}

std::optional<Value> WorkerCore::begin_reading(Cell& cell, Job* reader) {
  WEFT_CHECK(cell.current() == Cell::State::spilled);
  const std::uint64_t size = cell.value.size();
  if (cell.being_read) return std::nullopt;
  // What the reader has claimed for this value must not count twice.
  const std::uint64_t claimed = reader != nullptr ? std::min(reader->claim, size) : 0;
  if (reader != nullptr) reader->claim -= claimed;
  if (!make_room(size)) {
    if (reader != nullptr) reader->claim += claimed;
    return std::nullopt;
  }
  cell.being_read = true;
  reading_bytes_ += size;
  return cell.value;
}

void WorkerCore::end_reading(Cell& cell, const Value& spilled, const std::optional<Value>& read) {
  cell.being_read = false;
  reading_bytes_ -= spilled.size();
  if (!read || cell.current() != Cell::State::spilled) return;
  cell.value = *read;
  shelf_.add(cell.value, &cell, spilled);
  cell.state.store(Cell::State::resident, std::memory_order_release);
}

// Asking for the value leads the scheduler to ask its holders in turn, so it learns of the loss, and finds another copy
// or has the value computed again.
void WorkerCore::lose(TaskId id, const Value& spilled) {
  Cell* cell = cells_.find(id);
  if (cell == nullptr || cell->current() != Cell::State::spilled || !is_same_copy(cell->value, spilled)) return;
  retain(*cell);
  forget_value(*cell);
  keep(id);
  release(*cell);
}

// Inputs of queued tasks are fetched ahead only while that pushes nothing out, or the queue is about to run dry.
bool WorkerCore::may_fetch(std::uint64_t size, std::uint64_t flying, bool ahead) {
  if (settings_.memory_limit == 0) return true;
  if (flying != 0 && flying + size > settings_.memory_limit / 8) return false;
  const bool hungry_for_work = (free_slots_ > 0 && held_by_ == Hindrance::none) || ready_.size() < settings_.slots;
  if (ahead && !hungry_for_work && used_bytes() + flying + size > marks_.target) return false;
  return make_room(flying + size);
}

// Nothing tells whose memory it is, so a change is shared out among the tasks that compute.
void WorkerCore::measured(std::uint64_t resident_bytes) {
  if (settings_.memory_limit == 0) return;
  const std::uint64_t before = std::exchange(other_bytes_, less(resident_bytes, shelf_.bytes() + reading_bytes_));
  const std::uint64_t crumbs = shelf_.take_freed_crumbs();
  const std::int64_t change = other_bytes_ > before ? static_cast<std::int64_t>(less(other_bytes_ - before, crumbs))
                                                    : -static_cast<std::int64_t>(before - other_bytes_);
  std::int64_t computing = 0;
  for (const Strand& strand : holding_) computing += !strand.lending;
  for (const Strand& strand : holding_) {
    if (strand.lending) continue;
    Job& job = *strand.top;
    job.growth += change / computing;
    job.peak = std::max(job.peak, job.taken());
    job.routine->appetite = std::max(job.routine->appetite, job.peak);
  }
  watch_write();
  catch_up();
  review_held_jobs();
}

MemoryUse WorkerCore::memory_use() const {
  return {.values = shelf_.bytes(),
          .other = other_bytes_,
          .tight = used_bytes() > marks_.target,
          .can_spill = disk_trouble_.empty(),
          .changing = busy_strands_ > 0 || !ready_.empty() || writing_ || fetches_under_way() > 0};
}

}  // namespace weft::detail
