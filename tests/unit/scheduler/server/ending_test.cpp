// What is kept of workers that leave, and of a run that ends.

#include <nlohmann/json.hpp>

#include "scheduler/server/final_flush.hpp"
#include "scheduler/status/run_ending.hpp"
#include "scheduler/status/worker_history.hpp"
#include "tests/support/catch.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace std::chrono_literals;
using dashboard::Json;

TEST_CASE("a worker keeps its count across restarts, of which a planned stop is none") {
  WorkerHistory history;
  for (const bool planned : {false, true, false}) {
    history.on_join("w");
    history.on_exit("w", {1, "host", "has gone", 10, planned});
  }
  Json status;
  history.describe(status);
  CHECK(status["departed_workers"].size() == 1);
  CHECK(status["departed_workers"][0]["finished"] == 30);

  history.on_join("w");
  history.describe(status);
  CHECK(history.totals_of("w").finished == 30);
  CHECK(history.totals_of("w").restarts == 2);
  CHECK(status["departed_workers"].empty());
  CHECK(status["departed_workers_unlisted"] == 0);
}

TEST_CASE("the latest departures are listed, and the others counted") {
  WorkerHistory history;
  for (int i = 0; i < 5000; ++i) history.on_exit(std::to_string(i), {});
  Json status;
  history.describe(status);
  CHECK(status["departed_workers"][0]["name"] == "4999");
  CHECK(status["departed_workers"].size() == 100);
  CHECK(status["departed_workers_unlisted"] == 4900);
}

TEST_CASE("an ending counts the tasks that did not succeed") {
  const Json status{{"tasks", {{"finished", 1}, {"failed", 2}, {"cancelled", 3}}}};
  const Json ending = describe_ending({RunEnding::Cause::finished, "it is over"}, status);
  CHECK(ending["outcome"] == "finished with failures");
  CHECK(ending["counts"] == "1 task finished, 2 failed, 3 cancelled.");
  CHECK(describe_ending({RunEnding::Cause::time_limit, ""}, status)["outcome"] == "out of time");
}

TEST_CASE("the final flush asks supervisors after workers, and does not wait long for a frozen one") {
  const bool is_frozen = GENERATE(false, true);
  EventLoop loop;
  std::string events;
  std::optional<FinalFlush> flush;
  const auto ask = [&](MemberId member) {
    events += std::to_string(member) + " ";
    if (member != 2 || !is_frozen) loop.post([&, member] { flush->on_settled(member); });
  };
  flush.emplace(loop, ask, is_frozen ? Duration{10ms} : forever);
  flush->start({1, 2}, {3, 4}, [&] { events += "first "; });
  flush->on_settled(4);
  flush->start({1, 2}, {3}, [&] {
    events += "second";
    loop.stop();
  });
  CHECK(events == "1 2 ");
  loop.run();
  CHECK(events == "1 2 3 first second");
}

}  // namespace
}  // namespace weft::detail::scheduler
