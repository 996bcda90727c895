// Futures that follow from others: then, when_all, when_any, after, and as_completed while it grows.

#include <thread>

#include <nlohmann/json.hpp>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using Futures = std::vector<weft::Future<long>>;

void mark(const Tally& tally) { tally.add(); }
WEFT_TASK(mark);

long count_of(const Tally& tally) { return tally.count(); }
WEFT_TASK(count_of);

// Halves each result and submits it again, until all are 1. Returns the number of tasks.
long halve_all(const weft::Client& client, const std::vector<long>& starts) {
  auto stream = weft::as_completed(client.map(add, starts, 0));
  long count = 0;
  for (const weft::Future<long>& future : stream) {
    if (future.get() > 1) stream.add(client.submit(add, future.get() / 2, 0));
    count += future.done();  // The reference outlasts the addition.
  }
  return count;
}

long combine_inside(const Tally& marks) {
  const weft::Client client = weft::get_client();
  const Futures parts = client.map(inc, {1, 2, 3});
  const long first = parts.at(weft::when_any(parts).get()).get();
  const auto marked = weft::when_all(client.map(mark, {marks, marks}));
  const auto counted = client.after(parts).after(marked).submit(count_of, marks);
  return (first >= 2) + 10 * weft::when_all(parts).then(total).get() + 100 * counted.get() +
         1000 * halve_all(client, {4}) + weft::when_all(Futures{}).then(total).get();
}
WEFT_TASK(combine_inside);

TEST_CASE_METHOD(Sandbox, "then passes on a value, the end of a void task, or an error") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(client.submit(inc, 1).then(add, 10).then([](long x) { return 2 * x; }).get() == 24);
  CHECK(client.submit(mark, tally("marks")).then(mark, tally("marks")).then(count_of, tally("marks")).get() == 2);
  const auto failing = client.submit(fail_with, "no luck").then(inc);
  CHECK_THAT(error_of<weft::TaskFailed>(failing), ContainsSubstring("no luck"));
  CHECK(failing.failed());
  CHECK_THROWS_WITH(weft::Future<long>{}.then(inc), ContainsSubstring("empty"));
}

TEST_CASE_METHOD(Sandbox, "when_all keeps the order, and fails without waiting for the rest") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(weft::when_all(client.map(inc, {3, 1, 2})).get() == std::vector<long>{4, 2, 3});
  CHECK(weft::when_all(Futures{}).get().empty());
  weft::when_all(std::vector<weft::Future<void>>{}).get();
  const auto slow = on(client, "w-0").submit(hold, tally("started"), tally("gate"));
  const auto both = weft::when_all({slow, on(client, "w-1").submit(fail_with, "no luck")});
  CHECK_THAT(error_of<weft::TaskFailed>(both), ContainsSubstring("no luck"));
  CHECK_FALSE(slow.failed());
  tally("gate").add();
}

TEST_CASE_METHOD(Sandbox, "when_any gives the first to end, however it ends") {
  const weft::Client client = local_cluster(2, 1);
  const auto slow = on(client, "w-0").submit(hold, tally("started"), tally("gate"));
  const auto quick = on(client, "w-1").submit(hold, tally("started"), tally("other gate"));
  const auto first = weft::when_any({slow, quick});
  tally("started").await(2);
  CHECK_FALSE(first.done());
  tally("other gate").add();
  CHECK(first.get() == 1);
  CHECK(weft::when_any({slow, on(client, "w-1").submit(fail_with, "no luck")}).get() == 1);

  const auto unwanted = slow.then(inc);
  const auto cancelled = weft::when_any({slow, unwanted});
  const auto given_up = weft::when_any({slow});
  unwanted.cancel();
  given_up.cancel();
  CHECK(cancelled.get() == 1);
  CHECK_THROWS_AS(given_up.get(), weft::Cancelled);

  tally("gate").add();
  CHECK(slow.get() == 0);
  CHECK(weft::when_any({slow, quick}).get() == 1);
  CHECK_THROWS_WITH(weft::when_any(Futures{}), ContainsSubstring("no futures"));
}

TEST_CASE_METHOD(Sandbox, "after holds tasks back, with the client's options, and passes errors on") {
  const weft::Client client = local_cluster(2, 1);
  const auto slow = on(client, "w-0").submit(hold, tally("started"), tally("gate"));
  const weft::Client later = on(client, "w-1").after(Futures{slow}).with({.retries = 1});
  const auto count = later.submit(count_of, tally("gate"));
  const auto place = later.submit(where);
  CHECK(on(client, "w-1").after(Futures{}).submit(inc, 1).get() == 2);
  CHECK_FALSE(count.done());
  tally("gate").add();
  CHECK(count.get() == 1);
  CHECK(place.get() == "w-1");
  CHECK(later.run(where).size() == 2);

  const auto skipped = client.after({slow, client.submit(fail_with, "no luck")}).submit(mark, tally("marks"));
  CHECK_THAT(error_of<weft::TaskFailed>(skipped), ContainsSubstring("no luck"));
  CHECK(tally("marks").count() == 0);
  const weft::Client doomed = client.after(skipped).after(slow);
  CHECK_THAT(error_of<weft::TaskFailed>(doomed.submit(inc, 1)), ContainsSubstring("no luck"));
}

TEST_CASE_METHOD(Sandbox, "after and when_any leave large values where they are") {
  const weft::Client client = local_cluster(2, 1);
  const std::vector values{on(client, "w-0").submit(numbers, 10 * large, 1)};
  const auto first = weft::when_any(values);
  CHECK(on(client, "w-1").after(values).submit(add, 1, 1).get() == 2);
  CHECK(first.get() == 0);
  // The counts come with heartbeats, so a transfer that is certain shows when they are up to date.
  const auto small = on(client, "w-0").submit(numbers, large, 1);
  CHECK(on(client, "w-1").submit(total, small).get() == large_total);
  std::uint64_t sent = 0;
  wait_until("the transfer shows in the status", [&] {
    const auto transport = nlohmann::json::parse(client.scheduler_info()).at("workers").at(0).at("transport");
    return transport.is_object() && (sent = transport.at("bytes_sent").get<std::uint64_t>()) > 0;
  });
  CHECK(sent < 2 * large * sizeof(long));
}

TEST_CASE_METHOD(Sandbox, "as_completed takes more futures before, during and after a loop, from any thread") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(halve_all(client, {1024, 1, 16}) == 11 + 1 + 5);

  auto stream = weft::as_completed(Futures{});
  CHECK(stream.begin() == stream.end());
  const auto slow = on(client, "w-0").submit(hold, tally("started"), tally("gate"));
  stream.add(slow);
  const std::jthread adder{[&] {
    tally("started").await();
    stream.add(on(client, "w-1").submit(inc, 41));
  }};
  std::vector<long> values;
  for (const weft::Future<long>& future : stream) {
    values.push_back(future.get());
    tally("gate").add();
  }
  CHECK(values == std::vector<long>{42, 0});
  CHECK_THROWS_WITH(stream.add(weft::Future<long>{}), ContainsSubstring("empty"));
}

TEST_CASE_METHOD(Sandbox, "all of them work inside a task on one slot, whatever its children inherit") {
  const weft::TaskOptions options =
      GENERATE(weft::TaskOptions{}, weft::TaskOptions{.priority = 1}, weft::TaskOptions{.retries = 1, .priority = -1},
               weft::TaskOptions{.durable = true});
  const weft::Client client = local_cluster(1, 1);
  CHECK(client.with(options).submit(combine_inside, tally("marks")).get() == 3291);
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "many tasks can wait for many others") {
  constexpr long count = 20'000;
  const weft::Client client = local_cluster(2, 1);
  const Futures first = client.map(inc, numbers(count, 0));
  const auto any = weft::when_any(first);
  const Futures second = client.after(first).map(inc, numbers(count, 0));
  CHECK(weft::when_all(second).then(total).get() == count * (count + 1) / 2);
  CHECK(first.at(any.get()).done());
}

TEST_CASE_METHOD(Sandbox, "a checkpoint reuses what follows when_all and after, but not what follows a race") {
  for (const long run : {1, 2}) {
    const weft::Client client =
        start({.checkpoint = path("run.db"), .nworkers = 1, .nthreads = 2}).with({.durable = true});
    const Futures parts = client.map(inc, {1, 2});
    CHECK(client.submit(counted, weft::when_all(parts).then(total), tally("all")).get() == 5);
    CHECK(client.after(parts).submit(counted, 7, tally("after")).get() == 7);

    const weft::Client plain = client.with({.durable = false});
    const Futures racers{plain.submit(hold, tally("started"), tally("0")),
                         plain.submit(hold, tally("started"), tally("1"))};
    const auto winner = client.submit([](std::size_t index) { return index; }, weft::when_any(racers));
    const Tally gate = tally(std::to_string(run - 1));
    gate.add();
    CHECK(winner.get() == static_cast<std::size_t>(run - 1));
    write_file(gate.path, "");
  }
  CHECK(tally("all").count() == 1);
  CHECK(tally("after").count() == 1);
}

}  // namespace
}  // namespace e2e
