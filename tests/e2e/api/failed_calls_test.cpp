// Errors and the status say which call failed.

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using namespace std::chrono_literals;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;
using nlohmann::json;

long reject(long number, long unwanted) {
  if (number == unwanted || unwanted < 0) throw std::runtime_error{"no"};
  return number;
}
WEFT_TASK(reject);

long look_up(long number, const std::vector<std::string>&, const std::string&) { return reject(number, -1); }
WEFT_TASK(look_up);

long sum_up(const std::vector<long>&) { return reject(0, 0); }
WEFT_TASK(sum_up);

long segfault_on(long number, long unwanted) {
  if (number == unwanted) std::raise(SIGSEGV);
  return number;
}
WEFT_TASK(segfault_on);

long stall(const std::string&) {
  while (!weft::this_task::stop_requested()) std::this_thread::sleep_for(1ms);
  return 0;
}
WEFT_TASK(stall);

long survey(const std::string& how) {
  const weft::Client client = weft::get_client();
  return total(client.gather(client.map(how == "crash" ? segfault_on : reject, numbers(5, 10), 13)));
}
WEFT_TASK(survey);

weft::Future<long> delegate(long depth) {
  return depth == 0 ? weft::get_client().submit(reject, 1, 1) : weft::get_client().submit(delegate, depth - 1);
}
WEFT_TASK(delegate);

void ignore_failures(long count) {
  for (const weft::Future<long>& child : weft::get_client().map(reject, numbers(count, 1000), -1)) child.wait();
}
WEFT_TASK(ignore_failures);

struct Threshold {
  double level;
  long operator()(const Trap&) const { return reject(0, 0); }
};

json status_of(const weft::Client& client) { return json::parse(client.scheduler_info()); }

TEST_CASE_METHOD(Sandbox, "an error has the arguments, label and place of the task and of each parent") {
  const weft::Client client = local_cluster(1, 1);
  const auto futures = client.with({.label = "batch 2"}).map(survey, {std::string{"throw"}});
  CHECK(error_of<weft::TaskFailed>(futures[0]) ==
        "task reject(13, 13) [item 3 of a map] on worker w threw std::runtime_error: no\n"
        "in task survey(\"throw\") [label \"batch 2\", item 0 of a map] on worker w");
  const json failures = status_of(client)["failures"];
  REQUIRE(failures.size() == 1);
  CHECK(failures[0]["call"] == "reject(13, 13) [item 3 of a map]");
  CHECK(failures[0]["parent_calls"] == json{"survey(\"throw\") [label \"batch 2\", item 0 of a map]"});

  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(delegate, 1)),
             EndsWith("no\nin task delegate(0) on worker w\nin task delegate(1) on worker w"));
  const std::string deep = error_of<weft::TaskFailed>(client.submit(delegate, 2000));
  CHECK_THAT(deep, StartsWith("task reject(1, 1) ") && EndsWith("\nand in further tasks"));
  CHECK(deep.size() < 10'000);
}

TEST_CASE_METHOD(Sandbox, "an error shows futures, function objects, and the element of a map with large arguments") {
  const weft::Client client = local_cluster(1, 1);
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(reject, client.submit(inc, 1), 2)),
             StartsWith("task reject(<future>, 2) "));
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(sum_up, client.map(inc, {1, 2}))),
             StartsWith("task sum_up(<2 futures>) "));
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(Threshold{0.5}, Trap{"w-7"})),
             ContainsSubstring("Threshold{0.5}(e2e::Trap{\"w-7\", "));

  const std::vector<std::string> table(20'000, "entry");
  CHECK_THAT(error_of<weft::TaskFailed>(client.map(look_up, {5, 6}, table, "key")[1]),
             StartsWith("task look_up(6, ..., ...) [item 1 of a map] "));
  for (const long number : {7, 8, 9}) {  // From the second on, the table is shared.
    CHECK_THAT(error_of<weft::TaskFailed>(client.submit(look_up, number, table, "key")),
               StartsWith("task look_up(" + std::to_string(number) + ", ") && ContainsSubstring(", \"key\") on "));
  }
}

TEST_CASE_METHOD(Sandbox, "a crash and a timeout name their call, and a crash is listed under a worker that died") {
  const weft::Client client = local_cluster(4, 1);
  CHECK_THAT(error_of<weft::TimedOut>(client.with({.timeout = 1ms, .label = "slow"}).submit(stall, "a.txt")),
             StartsWith("task stall(\"a.txt\") [label \"slow\"] timed out"));
  CHECK_THAT(error_of<weft::TaskCrashed>(client.map(segfault_on, numbers(20, 100), 117)[17]),
             StartsWith("task segfault_on(117, 117) [item 17 of a map] crashed"));
  CHECK_THAT(error_of<weft::TaskCrashed>(client.submit(survey, "crash")),
             StartsWith("task segfault_on(13, 13) [item 3 of a map] crashed") &&
                 ContainsSubstring("\nin task survey(\"crash\") on worker"));
  const json failures = status_of(client)["failures"];
  REQUIRE(failures.size() == 3);
  for (const json& crash : {failures[1], failures[2]}) {
    CHECK_THAT(crash["message"].get<std::string>(),
               ContainsSubstring("The last time, worker " + crash["worker"].get<std::string>() + " on host"));
  }
}

TEST_CASE_METHOD(Sandbox, "failures of different inputs are not merged, and those that are not listed are counted") {
  const weft::Client client = local_cluster(2, 1);
  std::vector<long> values = numbers(100, 0);
  for (const long last : {1, 2, 1}) {
    values.back() = last;  // Past the end of the preview.
    const weft::Future<long> failed = client.submit(sum_up, values);
    failed.wait();
    client.submit(inc, failed).wait();
  }
  json status = status_of(client);
  REQUIRE(status["failures"].size() == 2);
  CHECK((status["failures"][0]["repeats"] == 1 && status["failures"][1]["repeats"] == 0));

  for (const weft::Future<long>& future : client.map(reject, numbers(200, 0), -1)) future.wait();
  status = status_of(client);
  CHECK(status["failures"].size() == 48);
  CHECK(status["failures_dropped"] == 202 - 48);

  client.submit(ignore_failures, 1000).get();
  await_task_count(client, "failed", 1206);
  CHECK(status_of(client)["failures_dropped"] == 1202 - 48);
}

TEST_CASE_METHOD(Sandbox, "a label is layered like other options, is not inherited, and has a limit") {
  const weft::Client client = local_cluster(1, 1).with({.durable = true, .label = "outer"});
  CHECK(client.with({.retries = 1}).options().label == "outer");
  CHECK(client.with({.label = "inner"}).options().label == "inner");
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(delegate, 0)), StartsWith("task reject(1, 1) on worker"));
  CHECK_THROWS_WITH(client.with({.label = std::string(1001, 'x')}), ContainsSubstring("the limit is 1000"));
}

}  // namespace
}  // namespace e2e
