#include "tests/sim/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace sim {

using namespace std::chrono_literals;

Client::Client(Cluster& cluster, PeerId peer) : Process{cluster, peer} {
  ledger_.join(peer);
  const std::size_t count = 1 + cluster.random.below(cluster.random.one_in(8) ? 60 : 14);
  const std::size_t deepest = count > 20 ? 2 : 4;
  const bool has_setups = cluster.random.one_in(3);
  bool setup_fails = false;
  for (std::size_t i = 0; i < count; ++i) {
    if (has_setups && cluster.random.one_in(i == 0 ? 2 : 6)) {
      setups_[i] = random_setup(cluster.random, cluster.features);
      setup_fails |= setups_[i].kind != Arguments::Kind::ordinary;
    }
    submissions_.push_back(i > 0 && repeats(cluster.random, cluster.features)
                               ? submissions_.back()
                               : random_submission(cluster.random, cluster.features,
                                                   static_cast<std::uint32_t>(cluster.random.below(deepest)), i, true));
    answers_.push_back(evaluate_serially(submissions_.back(), answers_, cluster.features));
    if (setup_fails && submissions_.back().arguments.kind != Arguments::Kind::data) answers_.back() = {.failed = true};
  }
  cancelled_.resize(count);
}

void Client::submit_next() {
  Random& random = cluster_.random;
  if (const auto setup = setups_.find(submitted_); setup != setups_.end()) {
    ledger_.add_setup(function(), {Bytes{&setup->second, sizeof(Arguments)}});
    last_setup_ = static_cast<std::uint32_t>(setup->second.seed);
  }
  cells_.push_back(&submit(submissions_[submitted_++], cells_, last_setup_,
                           [this](Call&& call) -> Cell& { return ledger_.submit(std::move(call)); }));
  if (random.one_in(2)) ledger_.hurry();
  if (submitted_ < submissions_.size())
    return after(random.up_to(random.one_in(4) ? 5ms : 10us), [this] { submit_next(); });

  // Some are dropped, and so must be kept by their dependents or not at all.
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    if (random.one_in(3))
      ledger_.release(*cells_[i]);
    else
      unread_.push_back({cells_[i], answers_[i], i});
  }
  cells_.clear();
  read_due_ = true;
  after(random.one_in(2) ? Duration{} : random.up_to(100ms), [this] { read_due_ = false; });
}

void Client::cancel_one() {
  if (cells_.empty() && unread_.empty()) return;
  const std::size_t pick = cluster_.random.below(std::max(cells_.size(), unread_.size()));
  const std::size_t root = cells_.empty() ? unread_[pick].root : pick;
  ledger_.cancel(cells_.empty() ? *unread_[pick].cell : *cells_[pick]);
  cancelled_[root] = true;
  for (std::size_t i = 0; i < submissions_.size(); ++i) {
    // Equal calls share the futures in their result.
    if (answers_[i].inner && submissions_[i].arguments.seed == submissions_[root].arguments.seed) cancelled_[i] = true;
    for (const auto* links : {&submissions_[i].inputs, &submissions_[i].futures, &submissions_[i].after_all}) {
      for (const std::size_t link : *links) cancelled_[i] = cancelled_[i] || cancelled_[link];
    }
  }
}

void Client::after_event() {
  const auto needs_attention = [](const Expectation& each) { return each.cell->settled(true) || !each.cell->demanded; };
  if (read_due_ || std::none_of(unread_.begin(), unread_.end(), needs_attention)) return;
  read_due_ = true;
  after({}, [this] {
    read_due_ = false;
    for (const Expectation& expected : std::exchange(unread_, {})) {
      ledger_.demand(*expected.cell);
      if (expected.cell->settled(true))
        check(expected);
      else
        unread_.push_back(expected);
    }
    ledger_.hurry_requests();
  });
}

void Client::check(const Expectation& expected) {
  Cell& cell = *expected.cell;
  if (cell.current() == Cell::State::failed) {
    const Failure& failure = *cell.extra->failure;
    const bool excused = failure.kind == Failure::Kind::cancelled ? static_cast<bool>(cancelled_[expected.root])
                         : failure.kind == Failure::Kind::data_lost
                             ? data_may_be_lost()
                             : expected.answer.failed && failure.kind != Failure::Kind::unschedulable;
    if (!excused) throw std::runtime_error{fmt::format("root {} failed: {}", expected.root, failure.text)};
  } else {
    const Value value = cell.current() == Cell::State::cached ? Ledger::take_cached(cell) : cell.value;
    if (expected.answer.failed || number_in(value) != expected.answer.number ||
        cell.futures().size() != (expected.answer.inner ? 1 : 0)) {
      throw std::runtime_error{fmt::format("root {} has the wrong answer", expected.root)};
    }
    for (Cell* inside : cell.futures()) {
      Ledger::retain(*inside);
      unread_.push_back({inside, *expected.answer.inner, expected.root});
    }
  }
  ledger_.release(cell);
}

}  // namespace sim
