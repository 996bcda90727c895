// Work that could be retried for ever, and must end in an answer or an error.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "tests/e2e/by_hand/cluster.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

long crash_whatever(long /*seed*/) { return std::raise(SIGSEGV); }
WEFT_TASK(crash_whatever);

std::string seed_a_crash() {
  return error_of<weft::TaskCrashed>(weft::get_client().submit(crash_whatever, ::getpid()));
}
WEFT_TASK(seed_a_crash);

long descend(long depth, const Tally& started, const Tally& gate) {
  return depth == 0 ? heed_stop(started, gate) : weft::get_client().submit(descend, depth - 1, started, gate).get();
}
WEFT_TASK(descend);

long poll_child() {
  const weft::Future<long> child = weft::get_client().submit(inc, 1);
  while (!child.done()) std::this_thread::sleep_for(1ms);
  return child.get();
}
WEFT_TASK(poll_child);

weft::Future<long> pass_the_licence() {
  return weft::get_client().with({.resources = {{"licence", 1}}}).submit(inc, 1);
}
WEFT_TASK(pass_the_licence);

int start_a_program(const Tally& started) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::execlp("sleep", "sleep", "600", nullptr);
    std::_Exit(1);
  }
  started.add();
  return ::pause();
}
WEFT_TASK(start_a_program);

TEST_CASE_METHOD(Sandbox, "a crashing child whose arguments change on each try still fails by name") {
  const weft::Client client = local_cluster(1, 1);
  CHECK_THAT(client.submit(seed_a_crash).get(), ContainsSubstring("crash_whatever") && ContainsSubstring("SIGSEGV"));
}

TEST_CASE_METHOD(Sandbox, "a deep chain is cancelled without the loss of its worker") {
  const weft::Client client = local_cluster(1, 1);
  const int before = client.workers().at(0).pid;
  const auto chain = client.submit(descend, 40'000, tally("started"), tally("gate"));
  tally("started").await();
  chain.cancel();
  CHECK_THROWS_AS(chain.get(), weft::Cancelled);
  CHECK(client.submit(inc, 1).get() == 2);
  CHECK(client.workers().at(0).pid == before);
}

TEST_CASE_METHOD(Sandbox, "a task that polls its child does not keep it from the only slot") {
  CHECK(local_cluster(1, 1).submit(poll_child).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "a task that has returned a future gives its resources back") {
  const weft::Client client = start({.nworkers = 1, .nthreads = 1, .resources = {{"licence", 1}}});
  CHECK(client.with({.resources = {{"licence", 1}}}).submit(pass_the_licence).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "time spent seceded does not count toward a timeout") {
  const auto rest = [] {
    const weft::Seceded aside;
    std::this_thread::sleep_for(1s);
  };
  CHECK_NOTHROW(local_cluster(1, 1).with({.timeout = 500ms}).submit(rest).get());
}

TEST_CASE_METHOD(Sandbox, "programs that tasks started end with a supervisor that is killed") {
  Cluster cluster{*this};
  Process supervisor{worker_command(cluster.file(), "w")};
  const weft::Client client = cluster.connect();
  const auto task = client.submit(start_a_program, tally("started"));
  const auto sleepers = [] {
    const std::vector<pid_t> all = descendants();
    return std::count_if(all.begin(), all.end(), [](pid_t pid) { return command_line(pid).starts_with("sleep"); });
  };
  wait_until("the program runs", [&] { return sleepers() == 1; });
  send_signal(supervisor.pid(), SIGKILL);
  CHECK_NOTHROW(wait_until("the program has ended", [&] { return sleepers() == 0; }));
}

}  // namespace
}  // namespace e2e
