#include <nlohmann/json.hpp>

#include <weft/error.hpp>

#include "scheduler/trace/timeline.hpp"
#include "scheduler/trace/trace_budget.hpp"
#include "scheduler/trace/trace_file.hpp"
#include "scheduler/trace/trace_writer.hpp"
#include "tests/unit/scheduler/checkpoint/fixtures.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

std::string lines_of(int count) {
  std::string lines;
  for (int i = 0; i < count; ++i) lines += '"' + std::string(100 + i % 900, 'x') + "\"\n";
  return lines;
}

TEST_CASE_METHOD(ScratchFolder, "a trace's file is valid after a write that is cut short at any page") {
  TraceFile file{path() / "trace.json", "0"};
  file.append(lines_of(3));
  const std::size_t old_end = file.size();
  file.append(lines_of(100));
  const std::string whole = read("trace.json");
  CHECK(json::parse(whole).size() == 104);
  REQUIRE(old_end < TraceFile::page_size);
  for (std::size_t cut = TraceFile::page_size; cut < file.size(); cut += TraceFile::page_size)
    CHECK(json::accept(whole.substr(0, cut) + std::string(file.size() - cut, ' ') + whole.substr(file.size())));

  file.trim();
  CHECK(read("trace.json") == whole.substr(0, file.size()) + "]\n");
}

TEST_CASE_METHOD(ScratchFolder, "a trace replaces an earlier one, and nothing else") {
  const std::string earlier = write("trace.json", "[0," + std::string(10'000, '1') + "]");
  const TraceFile file{earlier, "0"};
  CHECK(json::parse(read("trace.json")) == json::array({0}));

  CHECK_THROWS_WITH(TraceFile(write("commands", "echo"), "0"), ContainsSubstring("something other than a trace"));
  CHECK(read("commands") == "echo");
  CHECK_THROWS_WITH(TraceFile(write("results.json", "[1, 2]"), "0"), ContainsSubstring("something other than a trace"));
  CHECK_THROWS_WITH(TraceFile(earlier, "0"), ContainsSubstring("another scheduler is writing it"));
  CHECK_THROWS_WITH(TraceFile(path(), "0"), ContainsSubstring("Is a directory"));
  CHECK_THROWS_WITH(TraceFile("/dev/null", "0"), ContainsSubstring("not a regular file"));
}

TEST_CASE_METHOD(ScratchFolder, "a trace on a full disk says so, stays valid, and goes on once there is room") {
  TraceWriter writer{path() / "trace.json", "0"};
  {
    const checkpoint::FileSizeLimit limit{20'000};
    writer.write(lines_of(1000), "\"full\"");
    REQUIRE(writer.wait(60s));
    CHECK(writer.backlog() == lines_of(1000).size());
  }
  CHECK(json::parse(read("trace.json")) == json::array({0, "full"}));
  writer.write("1\n", "");
  CHECK(writer.close(60s));
  CHECK(json::parse(read("trace.json")).size() == 1003);
}

TEST_CASE("a flood of spans leaves a trace room after a week") {
  std::uint64_t used = trace_share(0, 1).burst_bytes;
  std::vector<double> parts;
  for (int second = 1; second <= 7 * 86'400; ++second) {
    used += static_cast<std::uint64_t>(trace_share(used, 1).bytes_per_second);
    if (second == 60 || second == 3600) parts.push_back(static_cast<double>(used) / max_trace_bytes);
  }
  CHECK(parts[0] < 0.4);
  CHECK(parts[1] < 0.75);
  CHECK(used < max_trace_bytes);
  CHECK(trace_share(used, 1).bytes_per_second > 0);
}

struct TimelineFixture {
  TimelineFixture() {
    timeline.set_room(1 << 20);
    timeline.add_worker("w", "w", "address");
  }

  wire::TraceSpan& add(std::int64_t start_ns, std::int64_t end_ns) {
    wire::TraceSpan& span = *batch.add_spans();
    span.set_start_ns(start_ns);
    span.set_end_ns(end_ns);
    return span;
  }
  /// Passes the batch on, and returns the new events other than names.
  std::vector<json> take() {
    timeline.add_batch("w", std::exchange(batch, {}), now);
    std::vector<json> events;
    std::istringstream lines{timeline.take_lines(now)};
    for (std::string line; std::getline(lines, line);) {
      CHECK(line.size() <= TraceFile::max_element_size);
      if (json event = json::parse(line); event["ph"] != "M") events.push_back(event);
    }
    return events;
  }

  const Time now{1s};
  Timeline timeline{Time{}};
  wire::TraceBatch batch;
};

TEST_CASE_METHOD(TimelineFixture, "an event is valid and fits a page whatever its texts hold") {
  const std::string text(5000, GENERATE('x', '"', '\n', '\x01', '\xff'));
  wire::TraceSpan& span = add(1, INT64_MAX);
  span.set_function(text);
  span.set_call(text);
  span.set_label(text);
  span.set_outcome(text);
  span.set_error(text);
  span.set_task(UINT64_MAX);
  span.set_queued_ns(INT64_MAX);
  span.set_map_position(UINT32_MAX);
  CHECK(take().size() == 1);
}

TEST_CASE_METHOD(TimelineFixture, "a span is one event unless it lasts until a write") {
  add(1000, 0).set_function("outer");
  add(2000, 0).set_function("inner");
  add(0, 3500).set_outcome("ok");
  std::vector<json> events = take();
  REQUIRE(events.size() == 2);
  CHECK(events[0]["ph"] == "X");
  CHECK(events[0]["name"] == "inner");
  CHECK(events[0]["dur"] == 1.5);
  CHECK(events[1]["ph"] == "B");

  timeline.on_disconnected("w", now);
  events = take();
  REQUIRE(events.size() == 1);
  CHECK(events[0]["ph"] == "E");
  CHECK(events[0]["args"]["outcome"] == "worker lost");
}

TEST_CASE_METHOD(TimelineFixture, "without room, spans are counted, and only those that were begun are ended") {
  add(1000, 0);
  take();
  timeline.set_room(0);
  add(2000, 0);
  add(3000, 4000);
  std::vector<json> events = take();
  REQUIRE(events.size() == 2);
  CHECK(events[0]["name"] == "sampling begins");

  add(0, 5000);
  add(0, 6000);
  add(0, 7000);  // It ends nothing.
  timeline.add_batch("w", std::exchange(batch, {}), now);
  timeline.finish(now);
  events = take();
  REQUIRE(events.size() == 3);
  CHECK(events[0]["ph"] == "E");
  CHECK(events[0]["ts"] == 6);
  CHECK(events[2]["args"]["tasks"] == 1);
  CHECK(events[2]["args"]["tasks_left_out"] == 2);
}

}  // namespace
}  // namespace weft::detail::scheduler
