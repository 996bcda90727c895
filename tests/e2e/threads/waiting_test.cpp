// Shapes of nesting in which very many tasks wait at once. `./dev nesting` runs them at full size.

#include <algorithm>

#include <csignal>
#include <cstdlib>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using Count = weft::Future<long>;

constexpr long max_threads = 1000;

long setting(const char* variable, long fallback) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stol(text) : fallback;
}
const long size = setting("NESTING_TASKS", 5000);
const long grid_side = setting("NESTING_GRID_SIDE", 100);

long threads_of(pid_t pid) {
  const std::string status = read_file("/proc/" + std::to_string(pid) + "/status");
  const std::size_t field = status.find("Threads:");
  return field != std::string::npos ? std::stol(status.substr(field + 8)) : 0;
}

/// Waits for the future, and returns the most threads that any worker had meanwhile.
long peak_threads(const weft::Client& client, const Count& future) {
  long peak = 0;
  do {
    for (const weft::WorkerInfo& worker : client.workers()) peak = std::max(peak, threads_of(worker.pid));
  } while (!future.wait_for(10ms));
  return peak;
}

long descend_and_die(long depth, const Tally& deaths) {
  if (depth != 0) return 1 + weft::get_client().submit(descend_and_die, depth - 1, deaths).get();
  if (deaths.count() != 0) return 0;
  deaths.add();
  (void)weft::get_client().with({.memory = 1}).submit(inc, 0).get();  // The scheduler now knows the whole recursion.
  return std::raise(SIGKILL);
}
WEFT_TASK(descend_and_die);

long await_scheduled_child(long /*index*/) { return weft::get_client().with({.memory = 1000}).submit(inc, 0).get(); }
WEFT_TASK(await_scheduled_child);

long map_waiting_children(long count) {
  const weft::Client client = weft::get_client();
  return total(client.gather(client.map(await_scheduled_child, numbers(count, 0))));
}
WEFT_TASK(map_waiting_children);

long follow(const Count& previous) { return previous.get() + 1; }
WEFT_TASK(follow);

long build_chain(long length) {
  const weft::Client client = weft::get_client();
  Count last = client.submit(inc, 0);
  while (--length != 0) last = client.submit(follow, last);
  return last.get();
}
WEFT_TASK(build_chain);

long walk(long leaves, const Count& shared) {
  if (leaves == 1) return shared.get();
  const weft::Client client = weft::get_client();
  return total(
      client.gather({client.submit(walk, leaves / 2, shared), client.submit(walk, leaves - leaves / 2, shared)}));
}
WEFT_TASK(walk);

long one_after(const Tally& gate) {
  const weft::Seceded aside;
  gate.await();
  return 1;
}
WEFT_TASK(one_after);

long cell(const Count& above, const Count& left) { return std::max(above.get(), left.get()) + 1; }
WEFT_TASK(cell);

/// The longest path through a grid, whose cells wait for their neighbours.
long build_grid(long side) {
  const weft::Client client = weft::get_client();
  const Count edge = client.submit(inc, -1);
  std::vector<Count> row(side, edge);
  for (long y = 0; y < side; ++y) {
    for (long x = 0; x < side; ++x) row[x] = client.submit(cell, row[x], x == 0 ? edge : row[x - 1]);
  }
  return row.back().get();
}
WEFT_TASK(build_grid);

/// Its future ends only once every one of these tasks has started, which weft cannot know.
long arrive_and_wait(long /*index*/, const Count& all_arrived, const Tally& arrivals) {
  arrivals.add();
  return all_arrived.get();
}
WEFT_TASK(arrive_and_wait);

long meet(long count, const Tally& arrivals) {
  const weft::Client client = weft::get_client();
  const Count all_arrived = client.submit(
      [](long wanted, const Tally& tally) {
        const weft::Seceded aside;
        tally.await(wanted);
        return 1L;
      },
      count, arrivals);
  return total(client.gather(client.map(arrive_and_wait, numbers(count, 0), all_arrived, arrivals)));
}
WEFT_TASK(meet);

TEST_CASE_METHOD(Sandbox, "a deep recursion is rebuilt on few threads after its worker is killed") {
  const weft::Client client = local_cluster(2, 1);
  const Count depth = client.submit(descend_and_die, size, tally("deaths"));
  CHECK(peak_threads(client, depth) < max_threads);
  CHECK(depth.get() == size);
  CHECK(tally("deaths").count() == 1);
}

TEST_CASE_METHOD(Sandbox, "children that wait for the scheduler or for each other take few threads") {
  const weft::Client client = local_cluster(2, 1);
  const Count count =
      GENERATE(true, false) ? client.submit(map_waiting_children, size) : client.submit(build_chain, size);
  CHECK(peak_threads(client, count) < max_threads);
  CHECK(count.get() == size);
}

TEST_CASE_METHOD(Sandbox, "leaves that all wait for one slow future take few threads") {
  const weft::Client client = local_cluster(2, 1);
  const Count leaves = client.submit(walk, size, client.submit(one_after, tally("gate")));
  wait_until("many leaves wait", [&] { return task_count(client, "seceded") > 250; });
  // A worker that started every leaf would reach the limit well within this time.
  CHECK_FALSE(leaves.wait_for(1s));
  CHECK(client.submit(inc, 1).wait_for(connect_timeout / 2));  // An unrelated task need not wait for them.
  tally("gate").add();
  CHECK(peak_threads(client, leaves) < max_threads);
  CHECK(leaves.get() == size);
}

TEST_CASE_METHOD(Sandbox, "a grid of dynamic programming that a task builds takes few threads") {
  const weft::Client client = local_cluster(2, 1);
  const Count longest = client.submit(build_grid, grid_side);
  CHECK(peak_threads(client, longest) < max_threads);
  CHECK(longest.get() == 2 * grid_side - 1);
}

TEST_CASE_METHOD(Sandbox, "tasks that need each other outside weft all start, though that takes many threads") {
  CHECK(local_cluster(1, 1).submit(meet, 300, tally("arrivals")).get() == 300);
}

}  // namespace
}  // namespace e2e
