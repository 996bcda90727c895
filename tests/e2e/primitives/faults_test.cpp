// Primitives when workers, clients and the scheduler die.

#include <csignal>
#include <future>
#include <mutex>

#include "tests/e2e/by_hand/cluster.hpp"
#include "tests/e2e/primitives/waits.hpp"
#include "tests/e2e/support/captured_errors.hpp"

namespace e2e {
namespace {

long sum_two_items(const weft::Queue<long>& queue, const Tally& taken, const weft::Event& gate) {
  const long sum = queue.get() + queue.get();
  taken.add();
  gate.wait();
  return sum;
}
WEFT_TASK(sum_two_items);

std::vector<long> expand_item(const weft::Queue<long>& queue) { return numbers(large, queue.get()); }
WEFT_TASK(expand_item);

struct Consumers : Sandbox {
  Consumers() {
    for (const long item : numbers(4, 1)) queue.put(item);
  }

  void kill_consumer() const {
    send_signal(taken.adder(), SIGKILL);
    await_end_of(taken.adder());
    gate.set();
  }

  const CapturedErrors errors{path("errors")};
  const weft::Client client = local_cluster(1, 1);
  const weft::Queue<long> queue{client, "work"};
  const weft::Event gate{client, "gate"};
  const Tally taken = tally("taken");
};

TEST_CASE_METHOD(Consumers, "a consumer that is killed fails, unless it has retries, and clients are warned") {
  const int retries = GENERATE(0, 1);
  const bool is_nested = GENERATE(false, true);
  CAPTURE(retries, is_nested);
  const auto through_child = [](const weft::Queue<long>& items, const Tally& count, const weft::Event& event) {
    return weft::get_client().submit(sum_two_items, items, count, event).get();
  };
  const weft::Client with = client.with({.retries = retries});
  const weft::Future<long> sum =
      is_nested ? with.submit(through_child, queue, taken, gate) : with.submit(sum_two_items, queue, taken, gate);
  kill_consumer();
  if (retries == 0)
    CHECK_THAT(error_of<weft::DataLost>(sum), ContainsSubstring("sum_two_items") && ContainsSubstring("`retries`"));
  else
    CHECK(sum.get() == 3 + 4);
  errors.await("had taken 2 items from queue 'work' when worker w ");
}

TEST_CASE_METHOD(Consumers, "a large result that was made from an item is never computed again") {
  const bool is_nested = GENERATE(false, true);
  const auto through_child = [](const weft::Queue<long>& items) {
    return weft::get_client().submit(expand_item, items).get();
  };
  const auto result = is_nested ? client.submit(through_child, queue) : client.submit(expand_item, queue);
  client.after(result).submit([](const Tally& count) { count.add(); }, taken).get();
  kill_consumer();
  // The scheduler may or may not have made its backup by then.
  std::string outcome;
  try {
    outcome = "starts with " + std::to_string(result.get().front());
  } catch (const weft::DataLost& error) {
    outcome = error.what();
  }
  CHECK_THAT(outcome, ContainsSubstring("starts with 1") || ContainsSubstring("would not find the items that it took"));
  CHECK(queue.get() == 2);
}

TEST_CASE_METHOD(Sandbox, "a holder that is killed gives its lock to the next in line, and is run again") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Lock lock{client, "file"};
  const weft::Event held{client, "held"};
  const weft::Event gate{client, "gate"};
  const weft::Future<long> holder = client.submit(hold_until, lock, held, gate);
  held.wait();
  std::future<long> next = std::async(std::launch::async, take_lock, lock);
  await_waiters(client, 1, "lock 'file', which task hold_until");
  const weft::Future<long> last = client.submit(take_lock, lock);
  await_waiters(client, 2, "lock 'file'");
  send_signal(worker_pid(client, "w"), SIGKILL);
  const long token = next.get();
  gate.set();
  CHECK(holder.get() > token);
  CHECK(last.get() > token);
}

TEST_CASE_METHOD(Sandbox, "a client's hold ends with its process, and the state that it has left stays") {
  Cluster cluster{*this};
  const weft::Client client = cluster.connect();
  const weft::Lock lock{client, "held"};
  const weft::Event locked{client, "locked"};
  for (const std::string ending : {"exit", "return", "wait"}) {
    CAPTURE(ending);
    Process holder{{this_program(), holder_flag, cluster.file(), ending}};
    locked.wait();
    std::future<long> next = std::async(std::launch::async, take_lock, lock);
    if (ending == "wait") {
      await_waiters(client, 1, "lock 'held'");
      wait_until("explain shows the wait", [&] {
        return run_tool(weft_command({"explain", "--scheduler-file", cluster.file()}))
                   .find("waiting for lock 'held', which a client holds") != std::string::npos;
      });
      send_signal(holder.pid(), SIGKILL);
    }
    CHECK(holder.exit_status() == (ending == "wait" ? 128 + SIGKILL : 0));
    CHECK(next.get() > 0);
    CHECK(locked.is_set());
    locked.clear();
  }
}

TEST_CASE_METHOD(Sandbox, "without a scheduler every operation throws, and a guard ends quietly") {
  Cluster cluster{*this};
  const weft::Client client = cluster.connect();
  const weft::Lock lock{client, "file"};
  const weft::Queue<int> queue{client, "work"};
  const std::lock_guard guard{lock};
  std::future<long> for_lock = std::async(std::launch::async, take_lock, lock);
  std::future<int> for_item = std::async(std::launch::async, [&] { return queue.get(); });
  await_waiters(client, 1, "lock 'file'");
  await_waiters(client, 1, "queue 'work'");
  send_signal(cluster.scheduler().pid(), SIGKILL);
  CHECK_THROWS_AS(for_lock.get(), weft::ConnectionLost);
  CHECK_THROWS_AS(for_item.get(), weft::ConnectionLost);
  CHECK_THROWS_AS(lock.try_lock(), weft::ConnectionLost);
  CHECK_THROWS_AS(queue.put(1), weft::ConnectionLost);
  CHECK_THROWS_AS(queue.size(), weft::ConnectionLost);
  CHECK_THROWS_AS(weft::Event(client, "e").is_set(), weft::ConnectionLost);
}

}  // namespace
}  // namespace e2e
