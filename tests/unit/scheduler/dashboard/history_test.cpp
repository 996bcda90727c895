#include <nlohmann/json.hpp>

#include "scheduler/dashboard/logbook.hpp"
#include "scheduler/dashboard/pace.hpp"
#include "scheduler/dashboard/timeline.hpp"
#include "tests/support/catch.hpp"

using namespace std::chrono_literals;
using namespace weft::detail;
using namespace weft::detail::dashboard;

TEST_CASE("a slice is spread over the columns that it covers") {
  Timeline timeline;
  timeline.add("w", {.start = 0.125, .length = 0.375, .computing = 1, .transferring = 0.5, .function = "f"});
  const Json stream = timeline.read({}, 0.6);
  CHECK(stream["functions"][1] == "f");
  CHECK(stream["lanes"][0]["cells"] == Json{50, 25, 0, 1, 100, 50, 0, 1, 0, 0, 0, 0});
}

TEST_CASE("a long run keeps its shape in the same number of columns") {
  Timeline timeline;
  timeline.add("gone", {.start = 0, .length = 1, .computing = 1, .function = "early"});
  for (int second = 0; second < 7200; ++second)
    timeline.add("w", {second * 1.0, 1, second < 3600 ? 1 : 0.5, 0, 0, second < 3600 ? "early" : "late"});

  const Json run = timeline.read({.whole_run = true}, 7200);
  CHECK(run["step"] == 32);
  CHECK(run["columns"] == 226);
  CHECK(run["lanes"][0]["cells"][0] == 4);
  const Json& cells = run["lanes"][1]["cells"];
  CHECK(Json{cells[0], cells[3], cells[800], cells[803]} == Json{100, 1, 50, 2});

  const Json recent = timeline.read({}, 7200);
  CHECK(recent["start"] == 7140.25);
  CHECK(recent["lanes"][0]["cells"] == Json(std::vector<int>(4 * Timeline::columns)));
  CHECK(recent["lanes"][1]["cells"][0] == 50);
}

TEST_CASE("the stalest workers make way, and the rest are listed in natural order") {
  Timeline timeline;
  Logbook logs;
  for (std::size_t i = 0; i < max_recent_workers + 5; ++i) {
    timeline.add("w" + std::to_string(i), {.start = static_cast<double>(i) / 100});
    logs.append("w" + std::to_string(i), "text");
  }
  const Json page = timeline.read({.offset = 4, .limit = 2}, 30);
  CHECK(page["total"] == max_recent_workers);
  CHECK(Json{page["lanes"][0]["worker"], page["lanes"][1]["worker"]} == Json{"w9", "w10"});
  CHECK(timeline.read({.match = "w200"}, 30)["total"] == 11);
  CHECK(logs.workers().size() == max_recent_workers);
  CHECK(logs.workers().front() == "w5");

  logs.note("w5", "is still here");
  logs.append("newcomer", "text");
  CHECK_THAT(logs.read("w5"), ContainsSubstring("text\n") && ContainsSubstring(" scheduler: is still here\n"));
  CHECK(logs.read("w6").empty());
}

TEST_CASE("a log keeps its last whole lines") {
  Logbook logs;
  for (int i = 0; i < 10'000; ++i) logs.append("w", "line " + std::to_string(i) + "\n");
  CHECK(logs.read("w").size() <= Logbook::max_bytes_each);
  CHECK(logs.read("w").starts_with("line "));
  CHECK(logs.read("w").ends_with("line 9999\n"));
  logs.append("w", std::string(100'000, 'x'));
  CHECK(logs.read("w") == std::string(Logbook::max_bytes_each, 'x'));
}

TEST_CASE("time left goes by the roots, however many children they have") {
  Pace pace;
  Pace::Counts counts{.pending = 100, .roots_pending = 100};
  pace.observe(Time{}, counts);
  CHECK(!pace.time_left(Time{1s}, counts));
  for (std::uint64_t second = 1; second <= 40; ++second) {
    counts = {900 * second, 110 - second, second, 100 - second};
    pace.observe(Time{second * 1s}, counts);
  }
  CHECK(pace.rate(Time{40s}, counts) == 900);
  CHECK(pace.time_left(Time{40s}, counts) == 60);
  CHECK(counts.progress() == 0.4);

  counts = {90'000, 0, 100, 0};
  pace.observe(Time{100s}, counts);
  pace.observe(Time{103s}, counts);
  CHECK(pace.rate(Time{104s}, counts) == 0);
}

TEST_CASE("a function that has stopped making progress has no time left, but a slow one has") {
  const auto gap = GENERATE(1s, 600s);
  Pace pace;
  Pace::Counts counts;
  for (std::uint64_t ended = 0; ended <= 10; ++ended) {
    counts = {ended, 100 - ended, ended, 100 - ended};
    pace.observe(Time{ended * gap}, counts);
  }
  CHECK(pace.time_left(Time{12 * gap}, counts));
  pace.observe(Time{21 * gap}, counts);
  CHECK(!pace.time_left(Time{21 * gap}, counts));
  CHECK(pace.rate(Time{21 * gap}, counts) == 0);
  CHECK(pace.time_left(Time{22 * gap}, {11, 89, 11, 89}));
}
