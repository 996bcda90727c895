// The file of --trace, after runs that end well and runs that do not.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/e2e/faults/cluster.hpp"
#include "tests/e2e/support/captured_errors.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using nlohmann::json;

/// Reads a trace as a viewer does, and throws if it breaks a rule of the format.
class Trace {
 public:
  struct Span {
    std::string name;
    double start;
    double end;  ///< Infinite if the span has none.
    json args;
    std::string process{};
    std::string parent{};  ///< The name of the span that this one lies in.
  };

  explicit Trace(const std::string& path) {
    for (const json& event : json::parse(read_file(path))) add(event);
    for (auto& [thread, spans] : threads_) nest(spans);
  }

  /// The spans and instants of this name.
  [[nodiscard]] std::vector<Span> all(const std::string& name) const {
    std::vector<Span> found;
    for (const auto& [thread, spans] : threads_) {
      for (const Span& span : spans) {
        if (span.name == name) found.push_back(span);
      }
    }
    std::ranges::sort(found, {}, &Span::start);
    return found;
  }
  [[nodiscard]] Span only(const std::string& name) const {
    const std::vector<Span> found = all(name);
    INFO(name);
    REQUIRE(found.size() == 1);
    return found.front();
  }

 private:
  void add(const json& event) {
    const std::string phase = event.at("ph");
    const int pid = event.at("pid");
    if (phase == "M" && event.at("name") == "process_name") processes_[pid] = event.at("args").at("name");
    if (phase == "M" || phase == "C") return;
    const double time = event.at("ts");
    const std::string track = phase == "i" ? event.dump() : event.value("id2", event.at("tid")).dump();
    std::vector<Span>& spans = threads_[track];
    if (phase == "E" || phase == "e") {
      const auto open =
          std::find_if(spans.rbegin(), spans.rend(), [](const Span& span) { return span.end == HUGE_VAL; });
      if (open == spans.rend()) throw std::runtime_error{"an end has no start"};
      open->end = time;
      return open->args.update(event.value("args", json::object()));
    }
    const double end = phase == "B" || phase == "b" ? HUGE_VAL : time + event.value("dur", 0.0);
    spans.push_back({event.at("name"), time, end, event.value("args", json::object()), processes_[pid]});
  }

  static void nest(std::vector<Span>& spans) {
    std::ranges::sort(spans, {}, &Span::start);
    std::vector<const Span*> stack;
    for (Span& span : spans) {
      while (!stack.empty() && stack.back()->end <= span.start) stack.pop_back();
      if (span.end < span.start || (!stack.empty() && span.end > stack.back()->end))
        throw std::runtime_error{span.name + " does not nest"};
      if (!stack.empty()) span.parent = stack.back()->name;
      stack.push_back(&span);
    }
  }

  std::map<int, std::string> processes_;
  std::map<std::string, std::vector<Span>> threads_;
};

long traced_leaf(long x) { return x; }
WEFT_TASK(traced_leaf);

long traced_parent(const Tally& started, const Tally& gate) {
  const weft::Client client = weft::get_client();
  weft::secede();
  const long inline_result = client.submit(traced_leaf, 1).get();
  weft::rejoin();
  const weft::Future<long> remote = on(client, "w-1").submit(hold, started, gate);
  (void)remote.wait_for(1ms);
  gate.add();
  return inline_result + remote.get();
}
WEFT_TASK(traced_parent);

long traced_refusal(long x) { return x == 2 ? fail_with("bad \"input\" \xff") : x; }
WEFT_TASK(traced_refusal);

long traced_crash(long x) { return x + std::raise(SIGSEGV); }
WEFT_TASK(traced_crash);

/// Runs `count` tiny children, and then one that fails.
long traced_flood(long count) {
  const weft::Client client = weft::get_client().with({.label = std::string(1000, 'x')});
  for (long i = 0; i < count; ++i) (void)client.submit(traced_leaf, i).get();
  client.submit(traced_refusal, 2).wait();
  return count;
}
WEFT_TASK(traced_flood);

class Tracing : public Sandbox {
 public:
  [[nodiscard]] weft::Client traced_cluster(int workers) const {
    return start({.nworkers = workers, .nthreads = 1, .name = "w", .trace = file});
  }
  void await_text(const std::string& text) const {
    wait_until("the trace has " + text, [&] { return read_file(file).find(text) != std::string::npos; });
  }

  const std::string file = path("trace.json");
};

TEST_CASE_METHOD(Tracing, "a trace has each task with its call, outcome, waits and fetches") {
  {
    const weft::Client client = traced_cluster(2);
    client.wait_for_workers(2, connect_timeout);
    CHECK(on(client, "w-0").submit(traced_parent, tally("started"), tally("gate")).get() == 1);
    const auto values = on(client, "w-0").submit(numbers, large, 1);
    CHECK(on(client, "w-1").submit(total, values).get() == large_total);
    for (const auto& future : client.with({.retries = 1, .label = "mice"}).map(traced_refusal, numbers(3, 0)))
      future.wait();
  }
  const Trace trace{file};
  CHECK(trace.only("weft trace").args["version"] == 1);
  CHECK(trace.only("end of trace").args["tasks"] == 9);
  CHECK(trace.only("end of trace").args["tasks_left_out"] == 0);

  CHECK(trace.only("traced_parent").process.starts_with("w-0 (pid "));
  CHECK(trace.only("seceded").parent == "traced_parent");
  CHECK(trace.only("traced_leaf").parent == "seceded");
  CHECK(trace.all("waiting for futures").at(0).parent == "traced_parent");
  CHECK(trace.only("hold").start > trace.only("traced_leaf").end);
  CHECK(trace.only("hold").end < trace.only("traced_parent").end);

  const Trace::Span fetch = trace.only("fetch");
  CHECK(fetch.process.starts_with("w-1"));
  CHECK(fetch.args["source"] == "w-0");
  CHECK(fetch.args["bytes"] >= large * sizeof(long));
  CHECK(fetch.args["id"] == trace.only("numbers").args["id"]);
  CHECK(fetch.end < trace.only("total").start);
  CHECK(trace.only("total").args["queued_us"] > fetch.end - fetch.start);

  std::vector<Trace::Span> failed = trace.all("traced_refusal");
  std::erase_if(failed, [](const Trace::Span& span) { return span.args["outcome"] == "ok"; });
  REQUIRE(failed.size() == 2);
  const json& args = failed[1].args;
  CHECK(args["try"] == 2);
  CHECK(args["item"] == 2);
  CHECK(args["label"] == "mice");
  CHECK(args["outcome"] == "failed");
  CHECK_THAT(args["call"], ContainsSubstring("traced_refusal(2)"));
  CHECK_THAT(args["error"], ContainsSubstring("bad \"input\""));
}

TEST_CASE_METHOD(Tracing, "a trace shows each try of a task that crashes at once, and a task that outlasts the run") {
  {
    const weft::Client client = traced_cluster(1);
    CHECK_THROWS_AS(client.submit(traced_crash, 7).get(), weft::TaskCrashed);
    const auto running = client.submit(hold, tally("started"), tally("gate"));
    tally("started").await();
    await_text("\"hold\"");
  }
  const Trace trace{file};
  const std::vector<Trace::Span> tries = trace.all("traced_crash");
  REQUIRE(tries.size() >= 2);
  for (const Trace::Span& span : tries) {
    CHECK(span.args["call"] == "traced_crash(7)");
    CHECK(span.args["outcome"] == "worker lost");
  }
  CHECK(trace.all("worker left").size() == tries.size());
  CHECK_THAT(trace.all("worker left").at(0).args["how"], ContainsSubstring("SIGSEGV"));
  CHECK(trace.only("hold").args["outcome"] == "unfinished");
}

TEST_CASE_METHOD(Tracing, "a killed scheduler leaves a valid trace with the tasks that were running") {
  Cluster cluster{*this, {"--trace", file}};
  Process rival{
      weft_command({"scheduler", "--scheduler-file", path("other.json"), "--host", "127.0.0.1", "--trace", file})};
  CHECK(rival.exit_status() == 1);
  CHECK_THAT(rival.errors(), ContainsSubstring("another scheduler is writing it"));

  cluster.add_worker("w");
  const weft::Client client = cluster.connect();
  CHECK(client.submit(inc, 1).get() == 2);
  const auto running = client.submit(hold, tally("started"), tally("gate"));
  await_text("\"hold\"");
  send_signal(cluster.scheduler().pid(), SIGKILL);
  cluster.scheduler().exit_status();

  const Trace trace{file};
  CHECK(trace.only("inc").args["outcome"] == "ok");
  CHECK(trace.only("hold").end == HUGE_VAL);
  CHECK(trace.all("end of trace").empty());
}

TEST_CASE_METHOD(Tracing, "a flood of tasks is sampled and counted, and its long and failed tasks are kept") {
  constexpr long count = 30'000;
  const CapturedErrors errors{path("errors")};
  {
    const weft::Client client = traced_cluster(4);  // Each worker has a quarter of the budget.
    client.wait_for_workers(4, connect_timeout);
    await_text("w-3");
    CHECK(on(client, "w-0").submit(traced_flood, count).get() == count);
  }
  const std::string text = read_file(file);
  const json totals = json::parse(text.substr(text.rfind('\n', text.size() - 2)).insert(0, "[")).at(0).at("args");
  CHECK(totals["tasks_left_out"] > 0);
  CHECK(totals["tasks"].get<long>() + totals["tasks_left_out"].get<long>() == count + 2);
  for (const char* name : {"sampling begins", "left out", "traced_flood", "traced_refusal"})
    CHECK(text.find(std::string{"\"name\":\""} + name) != std::string::npos);
  CHECK(errors.count("It left out " + totals["tasks_left_out"].dump() + " tasks (0 failed)") == 1);
}

TEST_CASE_METHOD(Tracing, "a trace that cannot be written is refused at the start") {
  Process program{client_command(tally("started"), tally("gate")), {{"WEFT_TRACE", path("absent/trace.json")}}};
  CHECK(program.exit_status() == 1);
  CHECK_THAT(program.errors(), ContainsSubstring("cannot write the trace") && ContainsSubstring("No such file"));
  CHECK(tally("started").count() == 0);
}

}  // namespace
}  // namespace e2e
