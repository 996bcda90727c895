// The part of WorkerCore that holds tasks back for which there is no memory. Each reason to wait has an end: the disk
// catches up, a neighbour finishes, or the task goes elsewhere or fails.

#include <fmt/core.h>

#include <algorithm>

#include "common/base/units.hpp"
#include "worker/core/spilled.hpp"
#include "worker/core/worker_core.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A function that has never run here may be just what the running tasks are waiting for.
constexpr Duration patience_for_unknown = 2s;
constexpr Duration notable_hold = 10s;
constexpr Duration time_between_warnings = 10min;
// With a full disk: the time for the program to drop some futures, and for another worker that fits to fall idle.
constexpr Duration patience_when_full = 3s;
constexpr Duration patience_for_rare_needs = 5min;
constexpr std::size_t max_looks = 16;

std::uint64_t declared_memory(const Job& job) { return job.policy ? job.policy->needs.memory : 0; }

}  // namespace

std::uint64_t WorkerCore::bytes_to_read(const Job& job) {
  std::uint64_t bytes = job.arguments_shelved && is_spilled(job.arguments) ? job.arguments.size() : 0;
  if (job.inputs.size() > few_inputs) return bytes + job.input_bytes;
  for (const Cell* input : job.inputs) {
    if (input->current() == Cell::State::spilled && !input->being_read) bytes += input->value.size();
  }
  return bytes;
}

// `waiter` is the thread on whose stack the job would run.
WorkerCore::Hindrance WorkerCore::weigh(Job& job, const Strand* waiter) {
  if (settings_.memory_limit == 0) return Hindrance::none;
  const Routine& routine = *job.routine;
  const std::uint64_t need = job.claim = std::max(declared_memory(job), routine.appetite) + bytes_to_read(job);
  if (need == 0) return Hindrance::none;
  const bool modest = need <= marks_.modest;
  const std::uint64_t claims = modest ? 0 : claimed_bytes(waiter);
  spill(claims + need, &job);
  const std::uint64_t total = used_bytes() + claims + need;
  if (total <= marks_.ceiling) return Hindrance::none;

  if (disk_trouble_.empty()) {
    if (writing_ && !(modest && routine.known && routine.yield == 0)) return Hindrance::disk;
  } else if (routine.yield > 0 && shelf_.bytes() > marks_.floor &&
             // If it is time to try again and no write has begun, nothing could be spilled even with a sound disk.
             (writing_ || host_.now() < write_failed_at_ + pause_after_failed_write)) {
    // One that takes as much as it gives may let its inputs go.
    if (job.input_bytes < routine.yield || total > marks_.brim) return Hindrance::full;
  }
  // The scheduler has seen to it that declared memory fits, and the rest of a gang hold their slots while it waits.
  if (declared_memory(job) != 0 || job.in_gang() || (modest && routine.known)) return Hindrance::none;
  if (modest && held_since_ && host_.now() - *held_since_ >= patience_for_unknown) return Hindrance::none;
  for (const Strand& strand : holding_) {
    const bool will_free_memory = !strand.lending && std::max(strand.top->claim, strand.top->taken()) > marks_.modest;
    if (&strand != waiter && will_free_memory) return Hindrance::neighbours;
  }
  return Hindrance::none;
}

// The job itself, if there is room for it. Otherwise a small one may fill in.
Job* WorkerCore::choose_by_memory(Job& first) {
  held_by_ = weigh(first, nullptr);
  if (held_by_ == Hindrance::none) {
    held_since_.reset();
    if (first.routine->yield > first.input_bytes) full_since_ = called_full_until_ = std::nullopt;
    return &first;
  }
  if (!held_since_) held_since_ = host_.now();
  if (held_by_ == Hindrance::full) {
    full_since_ = full_since_.value_or(host_.now());
    called_full_until_ = host_.now() + 2 * patience_when_full;
  }
  stir();

  Job* chosen = nullptr;
  std::size_t looks = max_looks;
  ready_.visit_backwards(!takes_roots(), [&](Job& job) {
    const bool may_overtake = job.routine != first.routine && job.cpus <= free_slots_;
    if (may_overtake && weigh(job, nullptr) == Hindrance::none &&
        (job.claim <= marks_.modest || held_by_ == Hindrance::full))
      chosen = &job;
    return chosen == nullptr && --looks > 0;
  });
  if (chosen != nullptr && !chosen->routine->known) held_since_ = host_.now();
  return chosen;
}

// The result becomes a value, and the rest of what the task took is presumably free again.
void WorkerCore::learn_appetite(Job& job, const Value& result) {
  Routine& routine = *job.routine;
  const std::uint64_t yield = result.size() > light_value_limit ? spillable_bytes(result) : 0;
  routine.known = true;
  routine.yield = std::max(yield, routine.yield / 2);
  routine.appetite = std::max({job.peak, routine.yield, routine.appetite / 4 * 3});
  other_bytes_ -= std::min(other_bytes_, job.taken());
}

void WorkerCore::review_held_jobs() {
  if (held_by_ == Hindrance::none) return;
  if (ready_.empty()) {
    held_by_ = Hindrance::none;
    held_since_.reset();
    return stir();
  }
  const Time now = host_.now();
  if (held_by_ == Hindrance::full) return fail_hopeless_jobs(now);
  if (now - *held_since_ < notable_hold || now < next_hold_warning_) return;
  next_hold_warning_ = now + time_between_warnings;
  host_.warn(fmt::format(
      "worker {} has held {} back for {}: it uses {} of its {} of memory, {}", settings_.name, ready_.top()->label(),
      format_duration(now - *held_since_), format_bytes(used_bytes()), format_bytes(settings_.memory_limit),
      held_by_ == Hindrance::disk ? "and values are still being written to disk. Give it a faster --local-directory."
                                  : "and its running tasks need the rest. Raise --memory-limit, or lower --nthreads."));
}

// An idle worker would have taken any of these that it can run.
void WorkerCore::fail_hopeless_jobs(Time now) {
  if (!full_since_ || now - *full_since_ < patience_when_full) return;
  if (!write_hangs_ && write_failed_at_ < *full_since_ + patience_when_full) return;  // The disk gets a last chance.
  const bool long_enough = now - *full_since_ >= patience_for_rare_needs;
  std::vector<Cell*> hopeless;
  std::size_t looks = 64 * max_looks;
  ready_.visit_backwards(false, [&](Job& job) {
    const bool has_nowhere_else =
        job.pinned || now < all_workers_full_until_ || (long_enough && !policy_of(job.policy).needs.plain());
    if (has_nowhere_else && weigh(job, nullptr) == Hindrance::full && (!writing_ || write_hangs_))
      retain(*hopeless.emplace_back(job.cell));
    return --looks > 0;
  });
  if (hopeless.empty()) return;
  for (Cell* cell : hopeless) {
    if (cell->job == nullptr || cell->job->stage != Job::Stage::ready) continue;
    fail_in_public(
        *cell->job,
        make_failure(Failure::Kind::unschedulable,
                     fmt::format("{} cannot start: worker {} uses {} of its {} of memory, {} of it for "
                                 "values, and {} Dropping futures that have been used makes room too.",
                                 cell->job->label(), settings_.name, format_bytes(used_bytes()),
                                 format_bytes(settings_.memory_limit), format_bytes(shelf_.bytes()), disk_trouble_)));
  }
  release_all(hopeless);
  called_full_until_.reset();
  catch_up();
  hurry();
}

}  // namespace weft::detail
