// Large values between workers: over TCP, in shared memory and by UCX.

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <thread>

#include <nlohmann/json.hpp>

#include "tests/e2e/faults/cluster.hpp"
#include "tests/e2e/faults/two_hosts.hpp"
#include "tests/e2e/support/e2e.hpp"
#include "tests/support/fake_adapter/adapter.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/skip.hpp"

using namespace e2e;
using nlohmann::json;

namespace {

using Buffer = weft::Buffer<std::uint64_t>;
using Vector = std::vector<std::uint64_t>;

// Writes its position into every 64th word. Filling every word would be slow, since this file is not optimised.
template <class Array>
Array make(std::uint64_t bytes) {
  Array array(bytes / 8);
  std::uint64_t* words = array.data();
  for (std::size_t i = 0, size = array.size(); i < size; i += 64) words[i] = i + size;
  return array;
}

template <class Array>
bool intact(const Array& array) {
  const std::uint64_t* words = array.data();
  for (std::size_t i = 0, size = array.size(); i < size; i += 64) {
    if (words[i] != i + size) return false;
  }
  return !array.empty();
}

template <class Array>
bool overwrite(Array array) {
  const bool was_intact = intact(array);
  array[0] = 0;
  return was_intact;
}

WEFT_TASK(make<Buffer>);
WEFT_TASK(make<Vector>);
WEFT_TASK(intact<Buffer>);
WEFT_TASK(intact<Vector>);

WEFT_TASK(overwrite<Buffer>);
WEFT_TASK(overwrite<Vector>);

// A value with a long head and with blocks of every kind.
using Mixture = std::tuple<std::vector<std::string>, Buffer, std::vector<Vector>>;

Mixture make_mixture() {
  return {std::vector<std::string>(20'000, "a few words"), make<Buffer>(5 * mebibyte),
          std::vector<Vector>(40, make<Vector>(70'000))};
}
WEFT_TASK(make_mixture);

bool mixture_intact(const Mixture& mixture) {
  const auto& [words, buffer, vectors] = mixture;
  return words == std::vector<std::string>(20'000, "a few words") && intact(buffer) && vectors.size() == 40 &&
         std::ranges::all_of(vectors, intact<Vector>);
}
WEFT_TASK(mixture_intact);

class Variable {
 public:
  Variable(const char* name, const char* value) : name_{name} {
    if (const char* previous = std::getenv(name)) previous_ = previous;
    ::setenv(name, value, 1);
  }
  ~Variable() { previous_ ? ::setenv(name_, previous_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> previous_;
};

// The short ttl makes heartbeats frequent and stalls brief.
weft::Client two_workers(const std::string& protocol, std::chrono::seconds ttl = 3s) {
  return start({.worker_ttl = ttl, .nworkers = 2, .nthreads = 1, .protocol = protocol, .name = "w"});
}

// The worker's transport in the status, once a heartbeat has reported that many bytes as received.
json transport_of(const weft::Client& client, const std::string& name, std::uint64_t received = 0) {
  json transport;
  wait_until(name + " reports its transport", [&] {
    const json status = json::parse(client.scheduler_info());
    for (const json& worker : status.at("workers")) {
      if (worker.at("name") == name) transport = worker.value("transport", json{});
    }
    return transport.is_object() && !transport.value("name", "").empty() && transport.at("bytes_received") >= received;
  });
  return transport;
}

bool maps(const weft::Client& client, const std::string& worker, const std::string& file) {
  return read_file("/proc/" + std::to_string(worker_pid(client, worker)) + "/maps").find(file) != std::string::npos;
}

template <class Array>
weft::Future<bool> move_across(const weft::Client& client, std::uint64_t bytes) {
  return on(client, "w-1").submit(intact<Array>, on(client, "w-0").submit(make<Array>, bytes));
}

void await_shrinking(const weft::Client& client, const std::string& worker) {
  if (is_sanitized) return;
  wait_until(worker + " has given the memory back",
             [&] { return resident_bytes(worker_pid(client, worker)) < 120 * mebibyte; });
}

// A counter of the stand-in adapter in that worker.
template <auto counter>
std::uint64_t adapter_count(const weft::Client& client, const std::string& worker) {
  return on(client, worker).submit([] { return (FakeAdapter::get().*counter).load(); }).get();
}

bool has_ucx() {
#ifdef WEFT_WITHOUT_UCX
  skip("this build has no UCX.");
  return false;
#else
  return true;
#endif
}

}  // namespace

TEST_CASE_METHOD(Sandbox, "tasks that take a const vector share it, and one that takes a copy changes nothing") {
  const weft::Client client = local_cluster(1, 1);
  const auto made = client.submit(make<Vector>, 4 * mebibyte);
  const auto held =
      client.submit([](const Vector& a, const Vector& b) { return a.data() == b.data() && intact(a); }, made, made);
  CHECK(held.get());
  CHECK(client.submit(overwrite<Vector>, made).get());
  CHECK(client.submit(intact<Vector>, made).get());
  CHECK(intact(made.get()));
}

TEST_CASE_METHOD(Sandbox, "workers of one node share a buffer, which outlives its maker and cannot be changed") {
  const weft::Client client = two_workers("auto");
  auto made = on(client, "w-0").submit(make<Buffer>, 128 * mebibyte);
  const Tally started = tally("started");
  const Tally gate = tally("gate");
  CHECK(on(client, "w-1").submit(overwrite<Buffer>, made).get());
  CHECK(on(client, "w-0").submit(intact<Buffer>, made).get());

  const auto reading = on(client, "w-1")
                           .submit([](const Buffer& buffer, const Tally& begun,
                                      const Tally& go) { return hold(begun, go) == 0 && intact(buffer); },
                                   made, started, gate);
  started.await();
  CHECK(maps(client, "w-1", "weft-value"));
  kill_worker(client, "w-0");
  gate.add();
  CHECK(reading.get());
  made = {};
  wait_until("the buffer is gone", [&] { return !maps(client, "w-1", "weft-value"); });
  await_shrinking(client, "w-1");
}

TEST_CASE_METHOD(Sandbox, "every kind of run arrives, and the status says how") {
  const std::string protocol = GENERATE("auto", "tcp");
  const weft::Client client = two_workers(protocol);
  const auto made = on(client, "w-0").submit(make_mixture);
  CHECK(on(client, "w-1").submit(mixture_intact, made).get());
  CHECK(maps(client, "w-0", "weft-value") == (protocol == "auto"));
  const json transport = transport_of(client, "w-1", 7 * mebibyte);
  CHECK(transport.at("fallbacks") == 0);
  if (protocol == "tcp" || !std::filesystem::exists("/sys/class/infiniband")) {
    CHECK(transport.at("name") == "tcp");
    CHECK(transport.at("device") == "lo");
    CHECK_FALSE(maps(client, "w-1", "libucp"));
  }
}

TEST_CASE_METHOD(Sandbox, "auto says why it does not use UCX") {
  Cluster cluster{*this, {"--worker-ttl", "3s"}};
  const Process worker{Words{"bash", "-c", "ulimit -l 64 && exec \"$@\"", "bash"} +
                       worker_command(cluster.file(), "w")};
  const weft::Client client = cluster.connect();
  const json transport = transport_of(client, "w");
  CHECK(transport.at("name") == "tcp");
  CHECK_THAT(transport.at("note").get<std::string>(), ContainsSubstring("`ulimit -l` is 64,"));
}

TEST_CASE_METHOD(Sandbox, "with TLS, auto stays off UCX and ucx is refused") {
  Cluster cluster{*this, {"--tls", "--worker-ttl", "3s"}};
  cluster.add_worker("w");
  CHECK_THAT(transport_of(cluster.connect(), "w").at("note").get<std::string>(), ContainsSubstring("--tls"));
  Process refused{worker_command(cluster.file(), "u") + Words{"--protocol", "ucx"}};
  CHECK(refused.exit_status() == 1);
  CHECK_THAT(refused.errors(), ContainsSubstring("UCX does not encrypt"));
}

TEST_CASE_METHOD(Sandbox, "a worker that is short of descriptors gets its values over TCP") {
  const weft::Client client = two_workers("auto");
  const rlimit few{64, 64};
  REQUIRE(::prlimit(worker_pid(client, "w-1"), RLIMIT_NOFILE, &few, nullptr) == 0);
  const auto made = on(client, "w-0").map(make<Buffer>, Vector(24, 2 * mebibyte));
  const auto all_intact = [](const std::vector<Buffer>& all) { return std::ranges::all_of(all, intact<Buffer>); };
  CHECK(on(client, "w-1").submit(all_intact, made).get());
  const json transport = transport_of(client, "w-1", 48 * mebibyte);
  CHECK(transport.at("fallbacks") >= 1);
  CHECK_THAT(transport.at("note").get<std::string>(), ContainsSubstring("ulimit -n"));
}

TEST_CASE_METHOD(Sandbox, "a worker with --protocol ucx fails where UCX does not start", "[ucx]") {
  const Cluster cluster{*this};
  Process worker{worker_command(cluster.file(), "w") + Words{"--protocol", "ucx"},
                 {{"UCX_TLS", "tcp"}, {"UCX_NET_DEVICES", "none0"}}};
  CHECK(worker.exit_status() == 1);
  CHECK_THAT(worker.errors(), ContainsSubstring("--protocol ucx is not available"));
  CHECK(worker.output().empty());
}

TEST_CASE_METHOD(Sandbox, "values travel both ways by UCX, and a crash is still explained", "[ucx]") {
  if (!has_ucx()) return;
  const std::string transports = GENERATE("sm", "posix", "tcp");
  CAPTURE(transports);
  const Variable chosen{"UCX_TLS", transports.c_str()};
  const Variable devices{"UCX_NET_DEVICES", "lo"};
  const weft::Client client = two_workers("ucx");
  std::vector<weft::Future<bool>> checks{move_across<Vector>(client, 41 * mebibyte + 8)};
  for (int i = 0; i < 6; ++i) {
    checks.push_back(move_across<Vector>(client, mebibyte));
    checks.push_back(on(client, "w-0").submit(mixture_intact, on(client, "w-1").submit(make_mixture)));
  }
  CHECK(client.gather(checks) == std::vector<bool>(13, true));
  for (const std::string& worker : worker_names(client)) {
    const json transport = transport_of(client, worker, 47 * mebibyte);
    CAPTURE(transport.dump());
    CHECK(transport.at("name") == "ucx");
    CHECK_THAT(transport.at("device").get<std::string>(), ContainsSubstring(transports == "tcp" ? "tcp/lo" : "posix"));
    CHECK(transport.at("fallbacks") == 0);
  }
  if (const char* library = std::getenv("EXPECTED_UCX")) CHECK(maps(client, "w-0", library));
  if (transports != "sm") return;
  const auto crash = client.submit([] { return std::raise(SIGSEGV); });
  CHECK_THAT(error_of<weft::TaskCrashed>(crash), ContainsSubstring("SIGSEGV") && ContainsSubstring("backtrace"));
}

TEST_CASE_METHOD(Sandbox, "a transfer by UCX that fails half way is retried over TCP, and counted", "[ucx]") {
  if (!has_ucx() || !TwoHosts::possible()) return;
  const std::string verdict = GENERATE("reject with tcp reset", "drop");
  CAPTURE(verdict);
  const TwoHosts hosts;
  const Variable chosen{"UCX_TLS", "tcp"};
  const Variable devices{"UCX_NET_DEVICES", "lo"};
  Cluster cluster{*this, {"--worker-ttl", "2s"}, hosts.near_address()};  // So only UCX uses 127.0.0.1.
  for (const char* name : {"w-0", "w-1"}) cluster.add_worker(name, {"--protocol", "ucx"});
  run_tool({"nft",
            "add table inet fabric; add chain inet fabric input { type filter hook input priority 0; };"
            "add rule inet fabric input tcp flags & rst == 0 ip daddr 127.0.0.1 quota over 10 mbytes " +
                verdict});
  const weft::Client client = cluster.connect();
  CHECK(move_across<Vector>(client, 32 * mebibyte).get());
  CHECK(move_across<Vector>(client, 32 * mebibyte).get());
  const json transport = transport_of(client, "w-1", 64 * mebibyte);
  CHECK(transport.at("fallbacks") == 1);  // The second transfer did not try UCX again.
  CHECK_THAT(transport.at("note").get<std::string>(), ContainsSubstring("retried over TCP"));
  const bool stalled = transport.dump().find("nothing arrived") != std::string::npos;
  CHECK(stalled == (verdict == "drop"));
}

TEST_CASE_METHOD(Sandbox, "UCX that cannot reach another node gives way to TCP", "[ucx]") {
  if (!has_ucx() || !TwoHosts::possible()) return;
  const TwoHosts hosts;
  Cluster cluster{*this, {"--worker-ttl", "2s"}, hosts.near_address()};
  cluster.add_worker("w-0", {"--protocol", "ucx"});
  const Variable chosen{"UCX_TLS", "tcp"};
  const Variable devices{"UCX_NET_DEVICES", "lo"};
  hosts.on_far_host([&] { cluster.add_worker("w-1", {"--protocol", "ucx"}); });
  const weft::Client client = cluster.connect();
  CHECK(move_across<Buffer>(client, 8 * mebibyte).get());
  CHECK(transport_of(client, "w-1", 8 * mebibyte).at("fallbacks") == 1);
  CHECK_FALSE(maps(client, "w-1", "weft-value"));
}

TEST_CASE_METHOD(Sandbox, "either end of a transfer by UCX may die", "[ucx]") {
  if (!has_ucx()) return;
  const std::string transports = GENERATE("sm", "tcp");
  const std::string victim = GENERATE("w-0", "w-1");
  const std::string survivor = victim == "w-0" ? "w-1" : "w-0";
  CAPTURE(transports, victim);
  const Variable chosen{"UCX_TLS", transports.c_str()};
  const Variable devices{"UCX_NET_DEVICES", "lo"};
  const weft::Client client = two_workers("ucx", 5s);
  const pid_t receiver = worker_pid(client, "w-1");
  const pid_t victim_pid = worker_pid(client, victim);
  const pid_t survivor_pid = worker_pid(client, survivor);
  const std::uint64_t before = resident_bytes(receiver);

  auto check = move_across<Vector>(client, 192 * mebibyte);
  while (resident_bytes(receiver) < before + 16 * mebibyte && !check.done()) std::this_thread::sleep_for(200us);
  REQUIRE((victim_pid != 0 && ::kill(victim_pid, SIGKILL) == 0));
  CHECK(check.get());
  check = {};
  await_replacement(client, victim, victim_pid);
  CHECK(worker_pid(client, survivor) == survivor_pid);
  await_shrinking(client, survivor);
}

TEST_CASE_METHOD(Sandbox, "UCX warns of a user's unused variable, and of none that weft has set", "[ucx]") {
  if (!has_ucx()) return;
  const bool has_typo = GENERATE(false, true);
  const Variable level{"UCX_LOG_LEVEL", "warn"};
  const Variable chosen{"UCX_TLS", "posix"};
  std::optional<Variable> typo;
  if (has_typo) typo.emplace("UCX_NET_DEVICE", "lo");
  Cluster cluster{*this, {"--worker-ttl", "3s"}};
  Process& worker = cluster.add_worker("w", {"--protocol", "ucx"});
  CHECK(transport_of(cluster.connect(), "w").at("name") == "ucx");
  if (has_typo) wait_until("UCX warns", [&] { return worker.errors().find("UCX_NET_DEVICE") != std::string::npos; });
  CHECK((worker.errors().find("unused") != std::string::npos) == has_typo);
  CHECK_THAT(worker.errors(), !ContainsSubstring("UCX_TCP_") && !ContainsSubstring("RCACHE"));
}

TEST_CASE_METHOD(Sandbox, "a worker passes a block that it shares on to another node by UCX", "[.adapter]") {
  if (!TwoHosts::possible()) return;
  const TwoHosts hosts;
  Cluster cluster{*this, {"--worker-ttl", "3s"}, hosts.near_address()};
  for (const char* name : {"w-0", "w-1"}) cluster.add_worker(name, {"--protocol", "ucx"});
  // UCX's shared memory reaches the far host, though weft's does not.
  hosts.on_far_host([&] { cluster.add_worker("w-2", {"--protocol", "ucx"}); });
  const weft::Client client = cluster.connect();
  const auto made = on(client, "w-0").submit(make<Buffer>, 9 * mebibyte);
  CHECK(on(client, "w-1").submit(intact<Buffer>, made).get());
  CHECK(maps(client, "w-1", "weft-value"));
  kill_worker(client, "w-0");

  CHECK(on(client, "w-2").submit(intact<Buffer>, made).get());
  CHECK(transport_of(client, "w-2", 9 * mebibyte).at("fallbacks") == 0);
  CHECK(adapter_count<&FakeAdapter::read_only_buffers>(client, "w-1") == 0);
  CHECK(adapter_count<&FakeAdapter::registrations>(client, "w-1") > 0);
}

TEST_CASE_METHOD(Sandbox, "workers pin little of the values that they have moved, spilled and freed", "[.adapter]") {
  Cluster cluster{*this, {"--worker-ttl", "5s"}};
  for (const char* name : {"w-0", "w-1"}) cluster.add_worker(name, {"--protocol", "ucx", "--memory-limit", "400MiB"});
  const weft::Client client = cluster.connect();
  auto made = on(client, "w-0").map(make<Vector>, Vector(20, 16 * mebibyte));
  CHECK(client.gather(on(client, "w-1").map(intact<Vector>, made)) == std::vector<bool>(20, true));
  CHECK(transport_of(client, "w-1", 320 * mebibyte).at("fallbacks") == 0);
  made.clear();
  for (const char* worker : {"w-0", "w-1"}) {
    await_shrinking(client, worker);
    CHECK(adapter_count<&FakeAdapter::peak_pinned_bytes>(client, worker) <= max_pinned_bytes);
    CHECK(adapter_count<&FakeAdapter::registrations>(client, worker) > 0);
  }
}

TEST_CASE_METHOD(Sandbox, "a user's size for UCX's registration cache takes precedence", "[.adapter]") {
  const Variable size{"UCX_RCACHE_MAX_SIZE", "1G"};
  CHECK(adapter_count<&FakeAdapter::cache_limit_bytes>(two_workers("ucx"), "w-0") == 1024 * mebibyte);
}

// It needs 9 GiB of memory, so it runs only when it is asked for.
TEST_CASE_METHOD(Sandbox, "a value past 4 GiB travels by every way", "[.vast]") {
  constexpr std::uint64_t bytes = 4100 * mebibyte;
  const std::string protocol = GENERATE("tcp", "auto", "ucx");
  CAPTURE(protocol);
  const weft::Client client = two_workers(protocol, 10s);
  CHECK((protocol == "ucx" ? move_across<Vector>(client, bytes) : move_across<Buffer>(client, bytes)).get());
  CHECK(transport_of(client, "w-1", bytes).at("fallbacks") == 0);
}
