#include <algorithm>

#include "common/base/check.hpp"
#include "worker/core/spilled.hpp"
#include "worker/core/worker_core.hpp"

namespace weft::detail {

void WorkerCore::check_invariants() const {
  std::uint32_t held_slots = 0;
  for (const Strand& strand : holding_) {
    WEFT_CHECK(strand.slots == strand.top->cpus);
    WEFT_CHECK(strand.state == Strand::State::meeting ||
               (strand.state == Strand::State::running && strand.lending == strand.top->seceded));
    held_slots += strand.slots;
  }
  WEFT_CHECK(held_slots + free_slots_ == settings_.slots);
  WEFT_CHECK(unblocked_.empty() && roused_.empty() && finished_to_report_.empty());

  std::size_t cells = 0;
  std::size_t unstarted = 0;
  std::size_t ready = 0;
  std::size_t started = 0;
  std::size_t parked = 0;
  std::size_t shelved = 0;
  const auto count = [&](const Cell& cell) {
    ++cells;
    WEFT_CHECK(cell.references > 0 || cell.stored || cell.job != nullptr);
    WEFT_CHECK(!cell.stored || cell.has_value());
    WEFT_CHECK((cell.current() == Cell::State::resident) == shelf_.holds(cell.value));
    WEFT_CHECK((cell.current() == Cell::State::spilled) == is_spilled(cell.value));
    WEFT_CHECK(cell.current() != Cell::State::spilled || cell.named());
    shelved += shelf_.holds(cell.value);
    // Somebody must be bound to bring news of whatever is being waited for.
    WEFT_CHECK(cell.watchers.empty() || cell.job != nullptr || cell.held || cell.fetch != Cell::Fetch::none);
    if (cell.job == nullptr) return;
    const Job& job = *cell.job;
    WEFT_CHECK(!shelf_.holds(job.arguments) || (job.stage <= Job::Stage::ready && cell.named()));
    shelved += shelf_.holds(job.arguments);
    WEFT_CHECK(job.stage != Job::Stage::finished || !cell.named());
    unstarted += job.stage <= Job::Stage::ready;
    ready += job.stage == Job::Stage::ready;
    started += job.stage == Job::Stage::running || job.stage == Job::Stage::forwarding;
    const bool has_turn = job.stage == Job::Stage::ready || job.stage == Job::Stage::running;
    WEFT_CHECK((has_turn && policy_of(job.policy).needs.gpus > 0) == gpu_.is_held_by(job));
    if (job.stage == Job::Stage::blocked && job.list != &gpu_.waiting() && job.list != &awaiting_setup_) {
      // An input that it has stopped watching may have been lost since. That shows when it starts.
      const auto watched = std::count_if(job.watchers.begin(), job.watchers.end(), [](const Watcher& watcher) {
        return List<Watcher>::linked(watcher) && !watcher.cell->settled(true);
      });
      WEFT_CHECK(job.missing_inputs > 0 && job.missing_inputs == watched);
    }
    if (job.stage != Job::Stage::running || job.strand->top != &job) return;
    parked += job.strand->state == Strand::State::parked;
    WEFT_CHECK(job.strand->state != Strand::State::running || job.seceded || job.strand->slots == job.cpus);
  };
  cells_.for_each(count);
  for (const Job& job : unreported_) count(*job.cell);
  WEFT_CHECK(cells == cell_count() && unstarted == unstarted_ && ready == ready_.size());
  WEFT_CHECK(started == started_ && parked == parked_);
  shelf_.check_invariants();
  WEFT_CHECK(shelved == shelf_.size() && (writing_ || shelf_.staying_bytes() == shelf_.bytes()));

  for (const Job& job : awaiting_setup_) WEFT_CHECK(check_setups(job).must_wait);

  WEFT_CHECK(gpu_.admissible() == nullptr);

  // No slot is idle while something could use it.
  const Job* next = !resuming_.empty() ? resuming_.front()->top : ready_.top(!takes_roots());
  if (next == nullptr || next->cpus > free_slots_) return;
  WEFT_CHECK(resuming_.empty() && held_by_ != Hindrance::none);
  WEFT_CHECK(held_by_ != Hindrance::disk || writing_);
  WEFT_CHECK(held_by_ != Hindrance::neighbours || !holding_.empty());
  WEFT_CHECK(held_by_ != Hindrance::full || !disk_trouble_.empty());
}

}  // namespace weft::detail
