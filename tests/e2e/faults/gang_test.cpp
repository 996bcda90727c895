// Tasks that start, meet and fail together.

#include <csignal>
#include <set>
#include <thread>

#include "tests/e2e/by_hand/cluster.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using Strings = std::vector<std::string>;
using Resources = std::map<std::string, double>;

Strings introduce(const std::string& mark) {
  const weft::Gang gang = weft::this_task::gang();
  if (gang.hosts() != Strings(gang.size(), "127.0.0.1")) throw std::runtime_error{"hosts: " + gang.hosts().at(0)};
  return gang.all_gather(std::to_string(gang.rank()) + mark + where());
}
WEFT_TASK(introduce);

/// Returns how many members of any gang had started while this gang was between two of its barriers.
long count_starts(int /*rank*/, const Tally& starts, const Tally& gate) {
  starts.add();
  weft::this_task::gang().barrier();
  {
    const weft::Seceded aside;
    gate.await();
  }
  const long seen = starts.count();
  weft::this_task::gang().barrier();
  return seen;
}
WEFT_TASK(count_starts);

enum class Fault { none, throws_once, throws, crashes, spins, stalls_once, ignores_stop_once, skips_barrier };

long member(Fault fault, const Tally& runs) {
  runs.add();
  const weft::Gang gang = weft::this_task::gang();
  gang.barrier();
  const bool first = weft::this_task::attempt() == 0;
  if (fault == Fault::throws || (fault == Fault::throws_once && first)) throw std::runtime_error{"as planned"};
  if (fault == Fault::crashes) std::abort();
  if (fault == Fault::ignores_stop_once && first) std::this_thread::sleep_for(1min);
  while ((fault == Fault::spins || (fault == Fault::stalls_once && first)) && !weft::this_task::stop_requested())
    std::this_thread::sleep_for(1ms);
  if (fault != Fault::skips_barrier) gang.barrier();
  return weft::this_task::attempt();
}
WEFT_TASK(member);

std::string where_with(const std::vector<long>& /*values*/) { return where(); }
WEFT_TASK(where_with);

long sum_of_ranks(int /*rank*/) {
  const weft::Gang gang = weft::this_task::gang();
  return total(gang.all_gather(weft::get_client().submit(inc, gang.rank()).get()));
}
WEFT_TASK(sum_of_ranks);

long start_gang(int /*rank*/) { return weft::get_client().gang(sum_of_ranks, {0, 1}).front().get(); }
WEFT_TASK(start_gang);

/// Keeps one task for each call queued or running, until the gate opens.
void keep_coming(const Resources& resources, const Tally& runs, const Tally& gate) {
  runs.add();
  std::this_thread::sleep_for(std::chrono::milliseconds{1 + runs.count() % 7});
  if (gate.count() == 0)
    weft::fire_and_forget(weft::get_client().with({.resources = resources}).submit(keep_coming, resources, runs, gate));
}
WEFT_TASK(keep_coming);

TEST_CASE_METHOD(Sandbox, "members of a gang run on distinct workers and know each other") {
  const weft::Client client = local_cluster(3, 2);
  const std::vector<Strings> seen = client.gather(client.gang(introduce, {"a", "b", "c"}));
  CHECK(seen == std::vector<Strings>(3, seen[0]));
  std::set<std::string> workers;
  for (std::size_t rank = 0; rank < 3; ++rank) {
    CHECK(seen[0][rank].substr(0, 2) == std::to_string(rank) + "abc"[rank]);
    workers.insert(seen[0][rank].substr(2));
  }
  CHECK(workers.size() == 3);
  CHECK(client.gang(introduce, Strings{}).empty());
  CHECK(client.gang(introduce, {"alone"}).front().get().size() == 1);
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(introduce, "")), ContainsSubstring("client.gang"));
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "two gangs of two take turns on two workers, and one of three does not fit") {
  const weft::Client client = local_cluster(2, 1);
  const auto first = client.gang(count_starts, {0, 1}, tally("starts"), tally("gate"));
  const auto second = client.gang(count_starts, {0, 1}, tally("starts"), tally("gate"));
  tally("starts").await(2);
  await_task_count(client, "seceded", 2);
  CHECK_THAT(client.scheduler_info(), ContainsSubstring("2 workers at once"));
  for (const auto& future : client.gang(count_starts, {0, 1, 2}, tally("starts"), tally("gate")))
    CHECK_THAT(error_of<weft::Unschedulable>(future),
               ContainsSubstring("gang does not fit") && ContainsSubstring("3 workers at once"));
  tally("gate").add();
  CHECK(client.gather(first) == std::vector<long>{2, 2});
  CHECK(client.gather(second) == std::vector<long>{4, 4});
}

TEST_CASE_METHOD(Sandbox, "no member starts while another has no slot") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Future<long> blocker = on(client, "w-1").submit(hold, tally("held"), tally("gate"));
  tally("held").await();
  const auto members = client.with({.timeout = 5s}).gang(member, {Fault::none, Fault::none}, tally("runs"));
  await_task_count(client, "running", 2);
  CHECK(tally("runs").count() == 0);
  tally("gate").add();
  CHECK(client.gather(members) == std::vector<long>{0, 0});
}

TEST_CASE_METHOD(Sandbox, "members go to the workers that have their inputs") {
  const weft::Client client = local_cluster(3, 1);
  const std::vector inputs{on(client, "w-2").submit(numbers, large, 1), on(client, "w-0").submit(numbers, large, 1)};
  CHECK(client.gather(client.gang(where_with, inputs)) == Strings{"w-2", "w-0"});
}

TEST_CASE_METHOD(Sandbox, "a gang fails and is tried again as one") {
  const weft::Client client = local_cluster(2, 1);
  const auto with = [&](Fault fault, const weft::TaskOptions& options = {}) {
    return client.with(options).gang(member, {Fault::none, fault}, tally("runs"));
  };
  SECTION("with a retry") {
    CHECK(client.gather(with(Fault::throws_once, {.retries = 1})) == std::vector<long>{1, 1});
    CHECK(tally("runs").count() == 4);
  }
  SECTION("until its retries are used up") {
    for (const auto& future : with(Fault::throws, {.retries = 2}))
      CHECK_THAT(error_of<weft::TaskFailed>(future), ContainsSubstring("as planned"));
    CHECK(tally("runs").count() == 6);
  }
  SECTION("after a crash") {
    for (const auto& future : with(Fault::crashes))
      CHECK_THAT(error_of<weft::TaskCrashed>(future), ContainsSubstring("SIGABRT"));
  }
  SECTION("after a timeout") {
    for (const auto& future : with(Fault::spins, {.timeout = 200ms}))
      CHECK_THAT(error_of<weft::TimedOut>(future), ContainsSubstring("timed out"));
  }
  SECTION("when its members are out of step") {
    for (const auto& future : with(Fault::skips_barrier))
      CHECK_THAT(error_of<weft::TaskFailed>(future),
                 ContainsSubstring("rank 0 has called barrier") && ContainsSubstring("rank 1 has returned"));
  }
  SECTION("when one is cancelled") {
    const auto members = with(Fault::spins);
    tally("runs").await(2);
    members[0].cancel();
    CHECK_THAT(error_of<weft::Cancelled>(members[1]), ContainsSubstring("cancelled"));
  }
  SECTION("when an input fails") {
    const auto members = client.gang(inc, {client.submit(fail_with, "no input"), client.submit(inc, 1)});
    CHECK_THAT(error_of<weft::TaskFailed>(members[1]), ContainsSubstring("no input"));
  }
  SECTION("when its futures are dropped") {
    const auto members = with(Fault::spins);
    tally("runs").await(2);
  }
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "a gang that loses a worker starts again without spending a retry") {
  const Fault survivor = GENERATE(Fault::none, Fault::ignores_stop_once);
  const weft::Client client = local_cluster(2, 1);
  const auto stalls_elsewhere = [](Fault fault, const Tally& runs, const Tally& victim) {
    weft::this_task::gang().barrier();
    if (fault == Fault::stalls_once) victim.add();
    return member(fault, runs);
  };
  const weft::Future<long> first =
      client.gang(stalls_elsewhere, {survivor, Fault::stalls_once}, tally("runs"), tally("victim")).front();
  tally("runs").await(2);
  send_signal(tally("victim").adder(), SIGKILL);
  CHECK(first.get() == 1);
  CHECK(task_count(client, "failed") == 0);
}

TEST_CASE_METHOD(Sandbox, "tasks start gangs, and members have children") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(client.submit(start_gang, 0).get() == 3);
  CHECK_THAT(error_of<weft::Unschedulable>(client.gang(start_gang, {0, 1}).front()),
             ContainsSubstring("Two gangs never share a slot"));
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "a gang does not starve behind an endless stream of small tasks") {
  const auto resources = GENERATE(Resources{}, Resources{{"licence", 1}});
  const weft::Client client = start({.nworkers = 3, .nthreads = 1, .resources = {{"licence", 1}}, .name = "w"});
  const weft::Client needy = client.with({.resources = resources});
  for (int i = 0; i < 12; ++i)
    weft::fire_and_forget(needy.submit(keep_coming, resources, tally("runs"), tally("gate")));
  tally("runs").await(24);
  const auto members = needy.gang(introduce, {"a", "b", "c"});
  CHECK(members.front().wait_for(connect_timeout / 2));
  tally("gate").add();
  CHECK(members.front().get().size() == 3);
}

TEST_CASE_METHOD(Sandbox, "all_gather refuses futures and bulk data") {
  const weft::Client client = local_cluster(1, 1);
  const auto with_future = [](int) { (void)weft::this_task::gang().all_gather(weft::get_client().submit(inc, 1)); };
  const auto with_bytes = [](std::size_t count) {
    return weft::this_task::gang().all_gather(std::string(count, 'x')).at(0).size();
  };
  CHECK_THAT(error_of<weft::TaskFailed>(client.gang(with_future, {0}).front()),
             ContainsSubstring("cannot pass futures"));
  CHECK(client.gang(with_bytes, {mebibyte}).front().get() == mebibyte);
  CHECK_THAT(error_of<weft::TaskFailed>(client.gang(with_bytes, {65 * mebibyte}).front()),
             ContainsSubstring("at most 64"));
}

}  // namespace
}  // namespace e2e
