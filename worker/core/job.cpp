#include "worker/core/job.hpp"

#include <algorithm>

#include "worker/core/worker_core.hpp"

namespace weft::detail {

std::uint64_t Siblings::next_number(std::uint64_t key) {
  // Past this many kinds of children, a new kind is numbered by its position alone, so that memory stays bounded.
  constexpr std::size_t max_remembered = std::size_t{1} << 18;

  const std::uint64_t position = count_++;
  const auto known = static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(position, first_.size()));
  const auto among_first = static_cast<std::uint64_t>(std::count(first_.begin(), first_.begin() + known, key));
  if (position < first_.size()) {
    first_[position] = key;
    return among_first;
  }
  if (!later_) later_ = std::make_unique<absl::flat_hash_map<std::uint64_t, std::uint64_t>>();
  if (later_->size() >= max_remembered) return position;
  return among_first + (*later_)[key]++;
}

std::string Job::label() const {
  const std::string kind = is_setup() ? "setup" : "task";
  return routine->function != nullptr ? kind + " " + routine->function->name : "a " + kind;
}

void Job::notice(Watcher& watcher) {
  if (--missing_inputs == 0 || watcher.cell->current() == Cell::State::failed) {
    static_cast<WorkerCore*>(cell->ledger)->unblock(*this);
  }
}

void Strand::rouse() { core->resume(*this); }

}  // namespace weft::detail
