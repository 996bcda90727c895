#include <nlohmann/json.hpp>

#include "scheduler/dashboard/history/rate_estimator.hpp"
#include "scheduler/dashboard/history/task_stream.hpp"
#include "scheduler/dashboard/history/worker_logs.hpp"
#include "tests/support/catch.hpp"

using namespace std::chrono_literals;
using namespace weft::detail;
using namespace weft::detail::dashboard;

TEST_CASE("a slice is spread over the columns that it covers") {
  TaskStream task_stream;
  task_stream.add("w", {.start = 0.125, .length = 0.375, .computing = 1, .transferring = 0.5, .function = "f"});
  const Json stream = task_stream.read({}, 0.6);
  CHECK(stream["functions"][1] == "f");
  CHECK(stream["lanes"][0]["cells"] == Json{50, 25, 0, 1, 100, 50, 0, 1, 0, 0, 0, 0});
}

TEST_CASE("a long run keeps its shape in the same number of columns") {
  TaskStream task_stream;
  task_stream.add("gone", {.start = 0, .length = 1, .computing = 1, .function = "early"});
  for (int second = 0; second < 7200; ++second)
    task_stream.add("w", {second * 1.0, 1, second < 3600 ? 1 : 0.5, 0, 0, second < 3600 ? "early" : "late"});

  const Json run = task_stream.read({.whole_run = true}, 7200);
  CHECK(run["step"] == 32);
  CHECK(run["columns"] == 226);
  CHECK(run["lanes"][0]["cells"][0] == 4);
  const Json& cells = run["lanes"][1]["cells"];
  CHECK(Json{cells[0], cells[3], cells[800], cells[803]} == Json{100, 1, 50, 2});

  const Json recent = task_stream.read({}, 7200);
  CHECK(recent["start"] == 7140.25);
  CHECK(recent["lanes"][0]["cells"] == Json(std::vector<int>(4 * TaskStream::columns)));
  CHECK(recent["lanes"][1]["cells"][0] == 50);
}

TEST_CASE("the least recently updated workers are evicted, and the rest are listed in natural order") {
  TaskStream task_stream;
  WorkerLogs logs;
  for (std::size_t i = 0; i < max_recent_workers + 5; ++i) {
    task_stream.add("w" + std::to_string(i), {.start = static_cast<double>(i) / 100});
    logs.append("w" + std::to_string(i), "text", {}, 0);
  }
  const Json page = task_stream.read({.offset = 4, .limit = 2}, 30);
  CHECK(page["total"] == max_recent_workers);
  CHECK(Json{page["lanes"][0]["worker"], page["lanes"][1]["worker"]} == Json{"w9", "w10"});
  CHECK(task_stream.read({.match = "w200"}, 30)["total"] == 11);
  CHECK(logs.workers().size() == max_recent_workers);
  CHECK(logs.workers().front() == "w5");

  logs.note("w5", "is still here", 0);
  logs.append("newcomer", "text", {}, 0);
  CHECK_THAT(logs.read("w5"), ContainsSubstring("text\n") && ContainsSubstring(" scheduler: is still here\n"));
  CHECK(logs.read("w6").empty());
}

TEST_CASE("a log keeps its last whole lines") {
  WorkerLogs logs;
  for (int i = 0; i < 10'000; ++i) logs.append("w", "line " + std::to_string(i) + "\n", {}, 0);
  CHECK(logs.read("w").size() <= WorkerLog::max_text_bytes);
  CHECK(logs.read("w").starts_with("line "));
  CHECK(logs.read("w").ends_with("line 9999\n"));
  logs.append("w", std::string(100'000, 'x'), {}, 0);
  CHECK(logs.read("w") == std::string(WorkerLog::max_text_bytes, 'x'));
}

TEST_CASE("a function that has stalled or is done has no rate, but a slow one has") {
  const auto gap = GENERATE(1s, 600s);
  RateEstimator estimator;
  for (std::uint64_t ended = 0; ended <= 10; ++ended) estimator.observe(Time{ended * gap}, {ended, 100 - ended});
  CHECK(estimator.rate(Time{10 * gap}, {10, 90}) == 10 / to_seconds(10 * gap));
  CHECK(estimator.rate(Time{12 * gap}, {10, 90}) > 0);
  CHECK(estimator.rate(Time{21 * gap}, {10, 90}) == 0);

  estimator.observe(Time{22 * gap}, {100, 0});
  estimator.observe(Time{22 * gap + 3s}, {100, 0});
  CHECK(estimator.rate(Time{22 * gap + 4s}, {100, 0}) == 0);
}
