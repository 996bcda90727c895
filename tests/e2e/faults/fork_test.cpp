// Children that a task or a client makes with fork, and no exec.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/e2e/faults/cluster.hpp"
#include "tests/e2e/faults/sockets.hpp"
#include "tests/e2e/support/captured_errors.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace {
bool is_forked_child = false;
}  // namespace

// LeakSanitizer calls this. A forked child has only one thread, so what the others owned looks leaked.
// NOLINTNEXTLINE(*-reserved-identifier,*-naming)
extern "C" [[gnu::visibility("default")]] int __lsan_is_turned_off() { return is_forked_child ? 1 : 0; }

namespace e2e {
namespace {

// As in a shell, a signal gives 128 plus its number.
int status_of(pid_t child) {
  int status = 0;
  ::waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

[[noreturn]] void idle() {
  ::alarm(60);
  while (true) ::pause();
}

int fork_and(const std::string& deed) {
  const weft::Future<long> pending = weft::get_client().submit(inc, 1);
  const pid_t child = ::fork();
  if (child != 0) {
    if (deed == "be terminated") ::kill(child, SIGTERM);
    return status_of(child);
  }
  is_forked_child = true;
  if (deed == "throw") throw std::runtime_error{"from the child"};
  if (deed == "crash") std::raise(SIGABRT);
  if (deed == "exit") std::exit(7);
  if (deed == "submit") (void)weft::get_client().submit(inc, 1);
  if (deed == "wait") pending.wait();
  if (deed == "be terminated") idle();
  const weft::Seceded does_nothing;
  return -1;
}
WEFT_TASK(fork_and);

void leave_a_daemon(const Tally& started) {
  if (::fork() != 0) return;
  ::setsid();
  started.add();
  idle();
}
WEFT_TASK(leave_a_daemon);

TEST_CASE_METHOD(Sandbox, "however a forked child ends, its task and its worker go on") {
  const CapturedErrors errors{path("errors")};
  const weft::Client client = local_cluster(1, 1);
  const pid_t worker = worker_pid(client, "w");
  const std::map<std::string, int> statuses{{"be terminated", 128 + SIGTERM},
                                            {"crash", 128 + SIGABRT},
                                            {"exit", 7},
                                            {"return", 0},
                                            {"throw", 1},
                                            {"submit", 1},
                                            {"wait", 1}};
  for (const auto& [deed, status] : statuses) {
    INFO(deed);
    CHECK(client.submit(fork_and, deed).get() == status);
  }
  CHECK(client.submit(inc, 1).get() == 2);
  CHECK(worker_pid(client, "w") == worker);
  errors.await("a forked child of task fork_and threw std::runtime_error: from the child");
  errors.await("cannot use its parent's Client", 2);
}

TEST_CASE_METHOD(Sandbox, "a forked child that outlives its worker does not keep its port") {
  Cluster cluster{*this};
  cluster.add_worker("w", {"--worker-port", std::to_string(free_ports(1))});
  const weft::Client client = cluster.connect();
  client.submit(leave_a_daemon, tally("started")).get();
  const pid_t daemon = tally("started").adder();
  kill_worker(client, "w");
  CHECK(client.submit(numbers, large, 1).get().size() == large);
  send_signal(daemon, SIGKILL);
  await_end_of(daemon);
}

TEST_CASE_METHOD(Sandbox, "a client's forked child is refused its parent's connection") {
  const weft::Client client = local_cluster(1, 1);
  const auto done = client.submit(inc, 1);
  done.wait();
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      (void)client.submit(inc, done.get());
    } catch (const weft::Error&) {
      ::_exit(static_cast<int>(done.get()));
    }
    ::_exit(0);
  }
  CHECK(status_of(child) == 2);
  CHECK(client.submit(inc, done).get() == 3);
}

}  // namespace
}  // namespace e2e
