// Who is let in, what crosses the wire, and peers that misbehave. Every server here is one that the case has started.

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <list>
#include <sstream>

#include "tests/e2e/by_hand/cluster.hpp"
#include "tests/e2e/faults/relay.hpp"
#include "tests/e2e/faults/sockets.hpp"
#include "tests/e2e/support/e2e.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/skip.hpp"

namespace e2e {
namespace {

/// Well under the 10 s that a peer has to authenticate, so a connection that closes in this time was closed for what it
/// sent.
constexpr auto promptly = 5s;

std::string repeated(const std::string& text, long times) {
  std::string all;
  for (long time = 0; time < times; ++time) all += text;
  return all;
}
WEFT_TASK(repeated);

std::string near_kilobyte(long /*index*/) { return repeated("0123456789", 100); }
WEFT_TASK(near_kilobyte);

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

long open_descriptors(pid_t pid) {
  return std::distance(std::filesystem::directory_iterator{"/proc/" + std::to_string(pid) + "/fd"}, {});
}

TEST_CASE_METHOD(Sandbox, "a wrong token is refused at once in those words") {
  Cluster cluster{*this, GENERATE(Words{}, Words{"--tls"})};
  std::string token = cluster.field("token");
  token[0] = token[0] == '0' ? '1' : '0';
  const std::string file = cluster.altered_file("token", token);

  CHECK_THROWS_WITH(start({.scheduler_file = file}), ContainsSubstring("wrong token"));
  for (const Words& words : {worker_command(file, "w"), weft_command({"status", "--scheduler-file", file}),
                             weft_command({"shutdown", "--scheduler-file", file})}) {
    Process stranger{words};
    CHECK(stranger.exit_status() == 1);
    CHECK_THAT(stranger.errors(), ContainsSubstring("wrong token"));
  }
  CHECK(cluster.connect().workers().empty());
}

TEST_CASE_METHOD(Sandbox, "a wrong protocol version is refused at once by either side") {
  const Cluster cluster{*this};
  const Connection newer_client{cluster.address().port};
  newer_client.send(preamble(99));
  CHECK(newer_client.await_close(promptly).starts_with(preamble()));

  const Listener newer_scheduler;
  Process status{weft_command({"status", "--scheduler-file", cluster.redirected_file(newer_scheduler.port())})};
  const Connection connection = newer_scheduler.accept().value();
  connection.send(preamble(99));
  CHECK(status.exit_status() == 1);
  CHECK_THAT(status.errors(), ContainsSubstring("protocol version") && ContainsSubstring("99"));
}

TEST_CASE_METHOD(Sandbox, "the token stays in its private file and TLS hides the traffic") {
  const bool tls = GENERATE(false, true);
  CAPTURE(tls);
  Cluster cluster{*this, tls ? Words{"--tls"} : Words{}};
  CHECK(cluster.field("address").starts_with(tls ? "tls://" : "tcp://"));
  using std::filesystem::perms;
  CHECK(std::filesystem::status(cluster.file()).permissions() == (perms::owner_read | perms::owner_write));

  const Relay relay{cluster.address().port};
  const std::string file = cluster.redirected_file(relay.port());
  const int data_port = free_ports(1);
  const Variables talkative{{"WEFT_LOG_LEVEL", "debug"}};
  const Process first{worker_command(file, "a") + Words{"--worker-port", std::to_string(data_port)}, talkative};
  const Process second{worker_command(file, "b"), talkative};
  const weft::Client client = start({.scheduler_file = file});
  client.wait_for_workers(2, connect_timeout);

  const std::string secret = "a confidential sample";
  const auto big = on(client, "a").submit(repeated, secret, large);
  CHECK(on(client, "b").submit(repeated, big, 2).get().size() == secret.size() * large * 2);
  CHECK(contains(relay.transcript(), secret) == !tls);

  // A data port announces whether it encrypts, in the low byte of its flags.
  const Connection probe{data_port};
  probe.send(preamble(99));
  CHECK(probe.await_close(promptly).substr(6, 1) == std::string(1, tls ? '\1' : '\0'));

  const std::string token = cluster.field("token");
  CHECK(token.size() >= 32);
  CHECK_FALSE(contains(relay.transcript(), token));
  CHECK_FALSE(contains(cluster.scheduler().errors() + first.errors() + second.errors(), token));
  CHECK_FALSE(contains(client.scheduler_info(), token));
  for (const pid_t pid : descendants()) CHECK_FALSE(contains(command_line(pid), token));
}

TEST_CASE_METHOD(Sandbox, "a TLS cluster does not talk in the clear") {
  const Cluster cluster{*this, {"--tls"}};
  const std::string file = cluster.altered_file("address", "tcp://" + cluster.address().text());
  Process status{weft_command({"status", "--scheduler-file", file})};
  CHECK(status.exit_status() == 1);
  CHECK_THAT(lower_case(status.errors()), ContainsSubstring("tls"));
}

TEST_CASE_METHOD(Sandbox, "a local cluster listens on loopback only") {
  const weft::Client client = start({.tls = GENERATE(false, true), .nworkers = 2, .nthreads = 1, .name = "w"});
  CHECK(on(client, "w-1").submit(total, on(client, "w-0").submit(numbers, large, 1)).get() == large_total);
  std::vector<pid_t> ours = descendants();
  ours.push_back(::getpid());

  int listeners = 0;
  std::istringstream lines{run_tool({"ss", "--no-header", "--listening", "--tcp", "--numeric", "--processes"})};
  for (std::string line; std::getline(lines, line);) {
    if (std::ranges::none_of(ours, [&](pid_t pid) { return contains(line, "pid=" + std::to_string(pid) + ","); })) {
      continue;
    }
    ++listeners;
    CHECK_THAT(line, ContainsSubstring(" 127.0.0.1:") || ContainsSubstring(" [::1]:"));
  }
  CHECK(listeners >= 3);
}

TEST_CASE_METHOD(Sandbox, "bad bytes from an unauthenticated peer close that connection and nothing else") {
  Cluster cluster{*this};
  const int data_port = free_ports(1);
  cluster.add_worker("w", {"--worker-port", std::to_string(data_port)});
  const weft::Client client = cluster.connect();
  const pid_t worker = worker_pid(client, "w");
  const auto value = client.submit(numbers, large, 1);

  const std::map<std::string, std::string> nonsense{
      {"no preamble", std::string(4096, '\xa7')},
      {"a frame just over the limit", preamble() + frame_header(1025, 0)},
      {"the longest frame", preamble() + frame_header(0xffff'ffff, 0)},
      {"countless attachments", preamble() + frame_header(0, 0xffff'ffff)},
      {"no protobuf", preamble() + frame_header(64, 0) + std::string(64, '\xff')},
  };
  for (const int port : {int{cluster.address().port}, data_port}) {
    for (const auto& entry : nonsense) {
      CAPTURE(port, entry.first);
      const Connection stranger{port};
      stranger.send(entry.second);
      CHECK_NOTHROW(stranger.await_close(promptly));
    }
    const std::string whole = preamble() + frame_header(16, 0) + std::string(16, '\0');
    for (std::size_t size = 0; size < whole.size(); size += 3) {
      CAPTURE(port, size);
      const Connection stranger{port};
      stranger.send(whole.substr(0, size));
      stranger.stop_sending();
      CHECK_NOTHROW(stranger.await_close(promptly));
    }
  }
  CHECK(total(value.get()) == large_total);
  CHECK(worker_pid(client, "w") == worker);
}

TEST_CASE_METHOD(Sandbox, "an unauthenticated peer that says nothing is dropped at the deadline") {
  const Cluster cluster{*this, {"--worker-ttl", "1s"}};
  const Connection silent{cluster.address().port};
  const Connection hesitant{cluster.address().port};
  hesitant.send(preamble() + frame_header(100, 0));
  CHECK_NOTHROW(silent.await_close(promptly));
  CHECK_NOTHROW(hesitant.await_close(promptly));
}

TEST_CASE_METHOD(Sandbox, "bad bytes from an authenticated client end that client and nothing else") {
  Cluster cluster{*this};
  cluster.add_worker("w");
  const weft::Client bystander = cluster.connect();
  for (const std::string& bytes : {frame_header(0xffff'ffff, 0), frame_header(64, 0) + std::string(64, '\xff')}) {
    const Relay relay{cluster.address().port};
    const weft::Client client = start({.scheduler_file = cluster.redirected_file(relay.port())});
    const auto unplaceable = on(client, "absent").submit(inc, 1);
    await_task_count(client, "waiting", 1);
    relay.inject(bytes);
    CHECK_THROWS_AS(unplaceable.get(), weft::ConnectionLost);
    await_task_count(bystander, "held", 0);
    CHECK(bystander.submit(inc, 1).get() == 2);
  }
}

TEST_CASE_METHOD(Sandbox, "the scheduler survives running out of file descriptors") {
  if (is_sanitized) return skip("a sanitizer needs descriptors of its own.");
  Cluster cluster{*this};
  cluster.add_worker("w");
  const weft::Client client = cluster.connect();
  const pid_t scheduler = cluster.scheduler().pid();
  const long most = open_descriptors(scheduler) + 8;
  const rlimit limit{static_cast<rlim_t>(most), static_cast<rlim_t>(most)};
  REQUIRE(::prlimit(scheduler, RLIMIT_NOFILE, &limit, nullptr) == 0);
  {
    std::list<Connection> crowd;
    while (crowd.size() < 50) crowd.emplace_back(cluster.address().port);
    // A server may hold one descriptor back, with which to turn callers away.
    wait_until("the scheduler has run out", [&] { return open_descriptors(scheduler) >= most - 1; });
    CHECK(client.gather(client.map(inc, numbers(100, 0))) == numbers(100, 1));
  }
  CHECK(cluster.connect().submit(inc, 1).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "a client that does not read cannot make the scheduler grow") {
  constexpr long batches = 300;  // Of half a megabyte of results each.
  Cluster cluster{*this};
  cluster.add_worker("w");
  const weft::Client healthy = cluster.connect().with({.priority = -1});
  Relay relay{cluster.address().port};
  const weft::Client deaf = start({.scheduler_file = cluster.redirected_file(relay.port())});
  const std::uint64_t before = resident_bytes(cluster.scheduler().pid());
  relay.stop_reading_server();

  std::atomic<long> sent{0};
  std::future<void> flood = std::async(std::launch::async, [&] {
    std::vector<weft::Future<std::string>> previous;
    for (; sent < batches; ++sent) {
      auto batch = deaf.map(near_kilobyte, numbers(500, 0));
      // This task goes last, so the batch has run before its futures are dropped.
      healthy.submit(inc, 1).wait();
      previous = std::move(batch);
    }
  });
  wait_until("the flood has begun", [&] { return sent > 2; });
  // The scheduler may drop the client, discard what it no longer needs, or push back until the flood stands still.
  long seen = -1;
  while (std::exchange(seen, sent) != sent && flood.wait_for(1s) == std::future_status::timeout) continue;

  CHECK(task_count(healthy, "finished") > 1'000);
  CHECK(resident_bytes(cluster.scheduler().pid()) < before + 100 * mebibyte);
  CHECK(healthy.submit(inc, 1).get() == 2);
  relay.stop();
}

}  // namespace
}  // namespace e2e
