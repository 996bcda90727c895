// How much memory the scheduler's choices take, and how popular values spread.

#include <algorithm>
#include <deque>

#include "tests/sim/bench.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;

namespace {

constexpr std::uint64_t chunk = 10 << 20;
constexpr FunctionId produce{1};
constexpr FunctionId consume{5};

/// One-slot workers of 20 chunks each, on which a producer takes one step and a consumer `consumer_steps`.
struct Plant : sim::Bench {
  struct Hand {
    PeerId id;
    std::deque<TaskSpec> queue{};
    std::uint64_t received = 0;
    int worked = 0;
  };

  void hire(const std::string& name) { hands.push_back({add_worker(name, {.memory = 20 * chunk})}); }

  void step(Hand& hand) {
    for (TaskSpec& spec : mail(hand.id).assigns) {
      ++hand.received;
      hand.queue.push_back(std::move(spec));
    }
    const auto is_ready = [&](const TaskSpec& spec) {
      return std::all_of(spec.inputs.begin(), spec.inputs.end(), [&](TaskId id) { return finished.contains(id); });
    };
    const auto next = std::find_if(hand.queue.begin(), hand.queue.end(), is_ready);
    say(hand.id, [&](Report& r) {
      if (next != hand.queue.end() && (next->function == produce || ++hand.worked % consumer_steps == 0)) {
        r.results = {next->function == produce ? Result{.id = next->id, .kind = Result::Kind::stored, .size = chunk}
                                               : Result{.id = next->id}};
        finished.insert(next->id);
        hand.queue.erase(next);
      }
      const std::uint64_t mark = hand.received + std::none_of(hand.queue.begin(), hand.queue.end(), is_ready);
      r.load = WorkerLoad{mark, mark};
    });
  }

  /// Runs everything, with only the last task held, and returns the most chunks that were stored at once.
  std::uint64_t peak_chunks() {
    say(client, [&](Report& r) {
      for (std::uint64_t i = 1; i < submitted; ++i) r.releases.push_back(make_task_id(client, i));
    });
    std::uint64_t peak = 0;
    for (int steps = 0; core.has_pending_tasks(); ++steps) {
      REQUIRE(steps < 10'000);
      for (Hand& hand : hands) step(hand);
      std::uint64_t stored = 0;
      for (const auto& [name, worker] : core.workers()) stored += worker->stored_bytes;
      peak = std::max(peak, stored / chunk);
    }
    REQUIRE(finished.size() == submitted);
    return peak;
  }

  TaskIds producers(std::size_t count) {
    TaskIds ids(count);
    for (TaskId& id : ids) id = submit({}, nullptr, produce);
    return ids;
  }

  Plant() {
    hire("a");
    hire("b");
  }

  std::vector<Hand> hands;
  std::set<TaskId> finished;
  int consumer_steps = 1;
};

}  // namespace

TEST_CASE_METHOD(Plant, "pairs from two long maps are made and used together") {
  const TaskIds xs = producers(100);
  const TaskIds ys = producers(100);
  TaskIds sums;
  for (std::size_t i = 0; i < xs.size(); ++i) sums.push_back(submit({xs[i], ys[i]}, nullptr, consume));
  submit(sums, nullptr, consume);
  CHECK(peak_chunks() <= 8);
}

TEST_CASE_METHOD(Plant, "producers do not run far ahead of a slow chain of consumers") {
  consumer_steps = 10;
  TaskId sum = submit({}, nullptr, consume);
  for (const TaskId x : producers(100)) sum = submit({sum, x}, nullptr, consume);
  CHECK(peak_chunks() <= 13);  // A quarter of the memory, and what is under way.
}

TEST_CASE_METHOD(Plant, "producers are not held back for a consumer that needs them all") {
  submit(producers(100), nullptr, consume);
  CHECK(peak_chunks() == 100);
}

TEST_CASE("workers keep small results once the scheduler has too many") {
  sim::Bench bench{{.result_budget = 10'000}};
  const PeerId worker = bench.add_worker("w", {.cpus = 20});
  TaskIds ids(11);
  for (TaskId& id : ids) {
    CHECK(bench.mail(worker).small_limit == 0);
    id = bench.submit();
    bench.say(worker, [&](Report& r) { r.results = {{.id = id, .value = {Bytes{std::string(1000, 'x')}}}}; });
  }
  CHECK(bench.mail(worker).small_limit == 256);
  CHECK(bench.mail(bench.add_worker("late")).small_limit == 256);
  bench.say(bench.client, [&](Report& r) { r.releases = ids; });
  CHECK(bench.mail(worker).small_limit == small_value_limit);
}

TEST_CASE_METHOD(sim::Bench, "a value that every worker wants spreads from the copies already made") {
  std::vector<PeerId> workers{add_worker("origin")};
  const TaskId value = submit();
  say(workers[0], [&](Report& r) { r.results = {{.id = value, .kind = Result::Kind::stored, .size = chunk}}; });
  for (int i = 1; i < 81; ++i) {
    workers.push_back(add_worker(std::to_string(i)));
    submit({value}, std::make_shared<const TaskPolicy>(TaskPolicy{.needs = {.workers = {std::to_string(i)}}}));
  }
  const bool first_reader_never_fetches = GENERATE(false, true);

  int rounds = 0;
  for (std::size_t copies = 1; copies < workers.size() - first_reader_never_fetches; ++rounds) {
    REQUIRE(rounds < 10);
    std::map<PeerId, std::vector<PeerId>> readers;
    for (const PeerId worker : workers) {
      for (Orders orders = mail(worker); !orders.results.empty(); orders = mail(worker)) {
        if (orders.results[0].address)
          readers[orders.results[0].holder].push_back(worker);
        else
          say(worker, [&](Report& r) { r.misses = {{value, PeerId::none, true}}; });
      }
    }
    for (const auto& [source, its_readers] : readers) {
      CHECK(its_readers.size() <= 2);
      for (const PeerId reader : its_readers) {
        if (first_reader_never_fetches && reader == workers[1]) continue;
        say(reader, [&](Report& r) { r.copies = {value}; });
        ++copies;
      }
    }
  }
  CHECK(rounds <= 4 + first_reader_never_fetches);  // Each round triples the copies.
}

TEST_CASE("a resumed run loads a popular value once, and only a few values at a time") {
  sim::Bench bench{{.checkpointing = true}};
  const auto find_in_checkpoint = [&](std::uint64_t number) {
    const TaskId id =
        bench.submit({}, std::make_shared<const TaskPolicy>(TaskPolicy{.durable = true}), FunctionId{1 + 4 * number});
    bench.core.looked_up(bench.core.take_archive_orders().lookups.at(0), Archived{5 * chunk});
    return id;
  };
  const bool all_want_the_same = GENERATE(true, false);
  const TaskId popular = find_in_checkpoint(0);
  std::vector<PeerId> workers;
  std::vector<ArchiveOrders::Load> loads;
  for (std::uint64_t i = 0; i < 20; ++i) {
    const TaskId wanted = all_want_the_same ? popular : find_in_checkpoint(i + 1);
    workers.push_back(bench.add_worker(std::to_string(i)));
    bench.say(workers.back(), [&](Report& r) { r.misses = {{wanted, PeerId::none, true}}; });
    for (const ArchiveOrders::Load& load : bench.core.take_archive_orders().loads) loads.push_back(load);
  }
  REQUIRE(loads.size() == (all_want_the_same ? 1 : 3));

  bench.core.loaded(loads[0], {Bytes::uninitialized(5 * chunk)});
  CHECK(bench.mail(workers[0]).results.at(0).value.size() == 5 * chunk);
  CHECK(bench.mail(workers[0]).empty());
  bench.say(workers[0], [&](Report& r) { r.copies = {loads[0].id}; });
  CHECK(bench.core.take_archive_orders().loads.size() == (all_want_the_same ? 0 : 1));
  if (all_want_the_same) CHECK(bench.mail(workers[1]).results.at(0).size == 5 * chunk);
}

TEST_CASE("durable tasks wait while their large results outrun the checkpoint") {
  sim::Bench bench{{.checkpointing = true}};
  const PeerId worker = bench.add_worker("w");
  std::uint64_t started = 0;
  for (std::uint64_t i = 0; i < 20; ++i) {
    const TaskId id =
        bench.submit({}, std::make_shared<const TaskPolicy>(TaskPolicy{.durable = true}), FunctionId{1 + 4 * i});
    bench.core.looked_up(bench.core.take_archive_orders().lookups.at(0), std::nullopt);
    bench.core.schedule(bench.now);
    started += bench.mail(worker).assigns.size();
    bench.say(worker, [&](Report& r) {
      r.results = {{.id = id, .kind = Result::Kind::stored, .size = 5 * chunk}};
      r.load = WorkerLoad{started + 1, started + 1};
    });
  }
  CHECK(started == 5);
  CHECK(bench.core.unsaved_count() == 5);
  CHECK_THAT(bench.core.explain().at(0).reason, ContainsSubstring("checkpoint"));
}
