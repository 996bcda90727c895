#include "tests/sim/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace sim {

using namespace std::chrono_literals;

Client::Client(Cluster& cluster, PeerId peer) : Process{cluster, peer} {
  const std::size_t width = cluster.features.layered ? 2 + cluster.random.below(5) : 0;
  const std::size_t count = 8 * width + 1 + cluster.random.below(cluster.random.one_in(8) ? 60 : 14);
  const std::size_t deepest = count > 20 ? 2 : 4;
  const bool has_setups = cluster.random.one_in(3);
  bool setup_fails = false;
  for (std::size_t i = 0; i < count; ++i) {
    if (has_setups && cluster.random.one_in(i == 0 ? 2 : 6)) {
      setups_[i] = random_setup(cluster.random, cluster.features);
      setup_fails |= setups_[i].kind != Arguments::Kind::ordinary;
    }
    submissions_.push_back(i > 0 && repeats(cluster.random, cluster.features) ? submissions_.back()
                           : width != 0
                               ? layered_submission(cluster.random, cluster.features, i, width)
                               : random_submission(cluster.random, cluster.features,
                                                   static_cast<std::uint32_t>(cluster.random.below(deepest)), i, true));
    answers_.push_back(evaluate_serially(submissions_.back(), answers_, cluster.features));
    if (setup_fails && submissions_.back().arguments.kind != Arguments::Kind::data) answers_.back() = {.failed = true};
  }
  cancelled_.resize(count);
}

void Client::submit_next() {
  if (has_backpressure_) return after(1ms, [this] { submit_next(); });
  Random& random = cluster_.random;
  if (const auto setup = setups_.find(submitted_); setup != setups_.end()) {
    futures_.add_setup(function(), {Bytes{&setup->second, sizeof(Arguments)}});
    last_setup_ = static_cast<std::uint32_t>(setup->second.seed);
  }
  submitted_futures_.push_back(
      &submit(submissions_[submitted_++], submitted_futures_, last_setup_,
              [this](Call&& call) -> FutureState& { return futures_.submit(std::move(call)); }));
  if (random.one_in(2)) outbox_.flush();
  if (submitted_ < submissions_.size())
    return after(random.up_to(random.one_in(cluster_.features.layered ? 40 : 4) ? 5ms : 10us),
                 [this] { submit_next(); });

  // Some futures are dropped, so that only their dependents, if any, keep their tasks alive.
  for (std::size_t i = 0; i < submitted_futures_.size(); ++i) {
    if (random.one_in(3))
      futures_.release(*submitted_futures_[i]);
    else
      unread_.push_back({submitted_futures_[i], answers_[i], i});
  }
  submitted_futures_.clear();
  read_due_ = true;
  after(random.one_in(2) ? Duration{} : random.up_to(100ms), [this] { read_due_ = false; });
}

TaskId Client::random_unread() const {
  return unread_.empty() ? TaskId::none : unread_[cluster_.random.below(unread_.size())].future->id;
}

void Client::cancel_one() {
  if (submitted_futures_.empty() && unread_.empty()) return;
  const std::size_t pick = cluster_.random.below(std::max(submitted_futures_.size(), unread_.size()));
  const std::size_t root = submitted_futures_.empty() ? unread_[pick].root : pick;
  futures_.cancel(submitted_futures_.empty() ? *unread_[pick].future : *submitted_futures_[pick]);
  cancelled_[root] = true;
  for (std::size_t i = 0; i < submissions_.size(); ++i) {
    // With a checkpoint, equal calls share one result, and so the futures inside it.
    if (answers_[i].inner && submissions_[i].arguments.seed == submissions_[root].arguments.seed) cancelled_[i] = true;
    for (const auto* links : {&submissions_[i].inputs, &submissions_[i].futures, &submissions_[i].after_all}) {
      for (const std::size_t link : *links) cancelled_[i] = cancelled_[i] || cancelled_[link];
    }
  }
}

void Client::after_event() {
  const auto needs_attention = [](const Expectation& each) {
    return each.future->settled(true) || !each.future->demanded;
  };
  if (read_due_ || std::none_of(unread_.begin(), unread_.end(), needs_attention)) return;
  read_due_ = true;
  after({}, [this] {
    read_due_ = false;
    for (const Expectation& expected : std::exchange(unread_, {})) {
      futures_.demand(*expected.future);
      if (expected.future->settled(true))
        check(expected);
      else
        unread_.push_back(expected);
    }
    outbox_.flush_requests();
  });
}

void Client::check(const Expectation& expected) {
  FutureState& future = *expected.future;
  if (future.status() == FutureState::Status::failed) {
    const Failure& failure = *future.extra->failure;
    const bool excused = failure.kind == Failure::Kind::cancelled ? static_cast<bool>(cancelled_[expected.root])
                         : failure.kind == Failure::Kind::data_lost
                             ? cluster_.data_may_be_lost()
                             : expected.answer.failed && failure.kind != Failure::Kind::unschedulable;
    if (!excused) throw std::runtime_error{fmt::format("root {} failed: {}", expected.root, failure.text)};
  } else {
    const Value value =
        future.status() == FutureState::Status::cached ? FutureTable::take_cached(future) : future.value;
    if (expected.answer.failed || number_in(value) != expected.answer.number ||
        future.futures().size() != (expected.answer.inner ? 1 : 0)) {
      throw std::runtime_error{fmt::format("root {} has the wrong answer", expected.root)};
    }
    for (FutureState* inside : future.futures()) {
      FutureTable::retain(*inside);
      unread_.push_back({inside, *expected.answer.inner, expected.root});
    }
  }
  futures_.release(future);
}

}  // namespace sim
