// The core of a client: FutureTable, Outbox and Wait, without sockets or threads.

#include "client/session/future_table.hpp"

#include <string>

#include "client/session/wait.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace weft::detail::client;
using namespace std::chrono_literals;
using Status = FutureState::Status;

namespace {

Value value_of(std::size_t size) { return {Bytes{std::string(size, 'x')}}; }

struct ClientFixture {
  ClientFixture() { futures.set_peer(PeerId{1}); }

  FutureState& submit() { return futures.submit({.function = &function}); }
  void receive(Result result) {
    Orders orders;
    orders.results.push_back(std::move(result));
    futures.receive(orders);
  }
  /// The scheduler says that the value is on a worker.
  void store(const FutureState& future, std::uint64_t size, PeerId source = PeerId{7}) {
    receive({.id = future.id,
             .kind = Result::Kind::stored,
             .peer = source,
             .size = size,
             .address = std::make_shared<const std::string>("worker")});
  }
  void deliver(const FutureState& future) {
    Result result{.id = future.id, .value = value_of(2000)};
    futures.on_fetched(result);
  }
  TaskIds take_fetches() {
    TaskIds ids;
    for (const FetchOrder& order : outbox.take_commands().fetches) ids.push_back(order.id);
    return ids;
  }

  Function function{FunctionId{1}, "f"};
  Outbox outbox;
  Report& report = outbox.report();
  FutureTable futures{outbox};
};

}  // namespace

TEST_CASE_METHOD(ClientFixture, "submits wait for a tick, and ticks stop once nothing happens") {
  (void)submit();
  (void)submit();
  CHECK(report.submits.size() == 2);
  CHECK(report.functions.size() == 1);
  const Outbox::Commands commands = outbox.take_commands();
  CHECK(commands.start_ticking);
  CHECK_FALSE(commands.send_report);

  const Time now{1h};
  CHECK(outbox.tick(now) == now + Outbox::tick_interval);
  CHECK(outbox.take_commands().send_report);
  report.clear();
  CHECK(outbox.tick(now + 1ms) == never);
  CHECK_FALSE(outbox.has_commands());
}

TEST_CASE_METHOD(ClientFixture, "the last reference releases a task and the futures inside its value") {
  FutureState& future = submit();
  const TaskId outer = future.id;
  const TaskId inner = make_task_id(PeerId{2}, 1);
  receive({.id = outer, .value = value_of(8), .futures = {inner}});
  CHECK(future.status() == Status::ready);
  CHECK(report.holds == TaskIds{inner});
  {
    const ScopedReference reference{futures, future};
    futures.release(future);
    CHECK(report.releases.empty());
  }
  CHECK(report.releases == TaskIds{outer, inner});
  CHECK(futures.size() == 0);
}

TEST_CASE_METHOD(ClientFixture, "a client fetches a large value on demand and drops it once it is read") {
  FutureState& future = submit();
  store(future, 2000);
  CHECK(take_fetches().empty());
  futures.demand(future);
  CHECK(take_fetches() == TaskIds{future.id});
  deliver(future);
  REQUIRE(future.status() == Status::cached);
  CHECK(FutureTable::take_cached(future).size() == 2000);
  CHECK(future.status() == Status::remote);
}

TEST_CASE_METHOD(ClientFixture, "a failed fetch is reported, unless another source has been named") {
  FutureState& future = submit();
  futures.demand(future);
  store(future, 2000);
  CHECK(take_fetches().size() == 1);
  store(future, 2000, PeerId{8});
  futures.on_fetch_failed(future.id);
  CHECK(take_fetches().size() == 1);
  CHECK(report.misses.empty());

  futures.on_fetch_failed(future.id);
  REQUIRE(report.misses.size() == 1);
  CHECK(report.misses[0].source == PeerId{8});
}

TEST_CASE_METHOD(ClientFixture, "bytes in flight are limited, and an urgent fetch overtakes a prefetch") {
  FutureState& first = submit();
  FutureState& prefetched = submit();
  FutureState& urgent = submit();
  for (FutureState* future : {&first, &prefetched, &urgent}) {
    store(*future, FetchQueue::max_bytes_in_flight);
    futures.demand(*future, true);
  }
  futures.demand(urgent);
  CHECK(take_fetches() == TaskIds{first.id});
  deliver(first);
  CHECK(take_fetches() == TaskIds{urgent.id});
  deliver(urgent);
  CHECK(take_fetches() == TaskIds{prefetched.id});
}

TEST_CASE_METHOD(ClientFixture, "a disconnection fails pending and later tasks, and keeps finished ones") {
  FutureState& finished = submit();
  FutureState& pending = submit();
  receive({.id = finished.id});
  futures.disconnect(make_failure(Failure::Kind::connection_lost, "gone"));
  CHECK(finished.has_value());
  CHECK(pending.failed());
  CHECK(submit().failed());
  CHECK(report.empty());
}

TEST_CASE_METHOD(ClientFixture, "a wait gives futures in the order in which they ended, and wakes its thread once") {
  const std::vector<FutureState*> all{&submit(), &submit(), &submit(), &submit()};
  receive({.id = all[1]->id});
  receive({.id = all[0]->id});
  Wait wait;
  wait.add({all.data(), all.size(),
            [](const void* items, std::size_t index) { return static_cast<FutureState* const*>(items)[index]; }});
  CHECK(wait.take().position == 1);
  CHECK(wait.take().position == 0);
  CHECK_FALSE(wait.satisfied());

  int wakes = 0;
  wait.wake = [&] { ++wakes; };
  receive({.id = all[3]->id});
  receive({.id = all[2]->id});
  CHECK(wakes == 1);
  CHECK(wait.take().future == all[3]);
}
