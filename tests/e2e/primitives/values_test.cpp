// Queues and variables: what they hold, their limits, and what their values keep alive.

#include <algorithm>
#include <future>
#include <unordered_map>

#include "tests/e2e/primitives/waits.hpp"

namespace e2e {
namespace {

using Numbers = std::vector<long>;

void produce(long first, const weft::Queue<long>& queue, long count) {
  for (const long number : numbers(count, first)) queue.put(number);
}
WEFT_TASK(produce);

// Takes items up to a negative one. With limits this short, many answers cross with the end of their wait.
Numbers consume(long microseconds, const weft::Queue<long>& queue) {
  for (Numbers taken;;) {
    const std::optional<long> item =
        microseconds == 0 ? queue.get() : queue.get_for(std::chrono::microseconds{microseconds});
    if (item && *item < 0) return taken;
    if (item) taken.push_back(*item);
  }
}
WEFT_TASK(consume);

void increment(long times, const weft::Variable<long>& counter) {
  for (long i = 0; i < times; ++i) {
    for (long seen = counter.get(); !counter.compare_exchange(seen, seen + 1);) continue;
  }
}
WEFT_TASK(increment);

class Mortal {
 public:
  explicit Mortal(Tally deaths) : deaths_{std::move(deaths)} {}
  Mortal(const Mortal&) = delete;
  Mortal& operator=(const Mortal&) = delete;
  ~Mortal() { deaths_.add(); }  // NOLINT(bugprone-exception-escape)

  long count() { return ++calls_; }

 private:
  Tally deaths_;
  long calls_ = 0;
};
WEFT_TASK(Mortal::count);

TEST_CASE_METHOD(Sandbox, "each item of a bounded queue goes to one consumer, in order, even as waits run out") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Queue<long> queue{client, "work", 3};
  const auto consumers = client.map(consume, {0L, 30L, 200L}, queue);
  std::future<Numbers> own = std::async(std::launch::async, consume, 50, queue);
  const auto producers = client.map(produce, {0L, 300L}, queue, 300);
  for (const long number : numbers(300, 600)) {
    while (!queue.put_for(number, 20us)) CHECK(queue.size() <= 3);
  }
  client.gather(producers);
  produce(-4, queue, 4);

  std::vector<Numbers> shares = client.gather(consumers);
  shares.push_back(own.get());
  Numbers all;
  for (Numbers& share : shares) {
    std::ranges::stable_sort(share, {}, [](long number) { return number / 300; });
    CHECK(std::ranges::is_sorted(share));
    all.insert(all.end(), share.begin(), share.end());
  }
  std::ranges::sort(all);
  CHECK(all == numbers(900, 0));
  CHECK(queue.size() == 0);
}

TEST_CASE_METHOD(Sandbox, "compare_exchange loses no update, and compares values") {
  const weft::Client client = local_cluster(2, 2);
  const weft::Variable<long> counter{client, "counter"};
  CHECK(!counter.compare_exchange(0, 1));
  const auto tasks = client.map(increment, Numbers(4, 50), counter);
  counter.set(0);
  increment(50, counter);
  client.gather(tasks);
  long seen = 0;
  CHECK(!counter.compare_exchange(seen, 1));
  CHECK(seen == 250);
  counter.reset();
  CHECK(!counter.get_for(0s));

  using Table = std::unordered_map<long, long>;
  const weft::Variable<Table> table{client, "table"};
  Table stored;
  for (const long key : numbers(100, 0)) stored[key * key] = key;
  table.set(stored);
  CHECK(table.compare_exchange(table.get(), {{1, 2}}));
  CHECK(table.get() == Table{{1, 2}});

  const weft::Variable<weft::Future<long>> future{client, "future"};
  const std::vector twins{client.submit(inc, 1), client.submit(inc, 1)};
  future.set(twins[0]);
  CHECK(!future.compare_exchange(twins[1], twins[1]));
  CHECK(future.compare_exchange(twins[0], twins[1]));
  CHECK(future.get() == twins[1]);
}

TEST_CASE_METHOD(Sandbox, "futures and actors inside items and variables live until those go") {
  const weft::Client client = local_cluster(2, 1);
  const Tally runs = tally("runs");
  const Tally deaths = tally("deaths");
  const weft::Queue<weft::Future<Numbers>> results{client, "results"};
  const weft::Variable<weft::Actor<Mortal>> actor{client, "actor"};
  const auto fill = [](const decltype(results)& queue, const decltype(actor)& variable, const Tally& made,
                       const Tally& destroyed) {
    const weft::Client here = weft::get_client();
    queue.put(here.submit([](const Tally& count) { return numbers(large, counted(1, count)); }, made));
    queue.put(here.scatter(numbers(large, 1)));
    variable.set(here.actor<Mortal>(destroyed));
  };
  client.submit(fill, results, actor, runs, deaths).get();
  runs.await();
  await_task_count(client, "held", 3);

  CHECK(total(results.get().get()) == large_total);
  CHECK(client.submit([](const decltype(results)& queue) { return total(queue.get().get()); }, results).get() ==
        large_total);
  for (const long calls : {1, 2}) CHECK(actor.get().call(&Mortal::count).get() == calls);
  await_task_count(client, "held", 1);
  CHECK(runs.count() == 1);
  CHECK(deaths.count() == 0);
  actor.reset();
  deaths.await();
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "large values pass through, and one over the limit is refused without a loss") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Queue<Numbers> queue{client, "blocks"};
  const weft::Variable<Numbers> variable{client, "block"};
  for (const long count : {0L, 1000L, large}) {
    queue.put(numbers(count, 1));
    const auto move_over = [](const weft::Queue<Numbers>& from, const weft::Variable<Numbers>& to) {
      to.set(from.get());
      return to.compare_exchange(to.get(), to.get());
    };
    CHECK(client.submit(move_over, queue, variable).get());
    CHECK(variable.get() == numbers(count, 1));
  }
  queue.put({7});
  const Numbers too_large(64 * mebibyte / sizeof(long) + 1);
  CHECK_THAT(thrown_by<weft::Error>([&] { queue.put(too_large); }),
             ContainsSubstring("queue 'blocks' was given a value of") && ContainsSubstring("Scatter the value"));
  CHECK_THROWS_AS(variable.set(too_large), weft::Error);
  CHECK(queue.size() == 1);
  CHECK(total(variable.get()) == large_total);
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "types and capacities that contradict each other are refused") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Queue<int> queue{client, "x", 2};
  const weft::Variable<int> variable{client, "x"};
  queue.put(1);
  variable.set(2);
  CHECK_THAT(thrown_by<weft::Error>([&] { return weft::Queue<float>(client, "x").get(); }),
             ContainsSubstring("queue 'x' is for the type int, not float"));
  CHECK_THAT(thrown_by<weft::Error>([&] { weft::Variable<float>(client, "x").set(1); }),
             ContainsSubstring("variable 'x' is for the type int, not float"));
  CHECK_THAT(thrown_by<weft::Error>([&] { return weft::Queue<int>(client, "x", 3); }),
             ContainsSubstring("queue 'x' has a capacity of 2, not 3"));
  CHECK_THAT(thrown_by<weft::Error>([&] { return weft::Queue<int>(client, "y", 0); }), ContainsSubstring("at least 1"));
  CHECK(queue.get() == 1);
  CHECK(variable.get() == 2);
  CHECK(task_count(client, "failed") == 0);
  CHECK_THAT(client.scheduler_info(), !ContainsSubstring("weft::primitive"));
}

}  // namespace
}  // namespace e2e
