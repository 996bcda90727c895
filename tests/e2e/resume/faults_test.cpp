// Resuming from a checkpoint after kills, with a second writer, and with a slow or full disk.

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "tests/e2e/resume/project.hpp"
#include "tests/support/skip.hpp"

namespace e2e {
namespace {

TEST_CASE_METHOD(Project, "a run that is killed in the middle of a tree resumes from there") {
  write_file(path("hold-31"), "");
  variables["WEFT_NTHREADS"] = "2";  // With one slot, a parent would wait for the slot of the blocked leaf.
  const Process first{program({"tree=32,0"}), variables};
  wait_until("all but one path is saved", [&] { return stored() == Counts{{"branch", 57}, {"leaf", 31}}; });
  kill_everything();
  take_runs();
  std::filesystem::remove(path("hold-31"));
  const Outcome second = run({"tree=32,0"});
  CHECK(second.output == "496\n");
  CHECK(second.runs == Counts{{"branch", 6}, {"leaf", 1}});
  CHECK(second.errors.empty());
}

TEST_CASE_METHOD(Project, "killed at random moments, a run loses nothing that it has saved") {
  const auto seed = GENERATE(1U, 2U);
  CAPTURE(seed);
  std::mt19937 random{seed};
  const Words steps{"totals=40,20000", "squares=3000", "tree=256,3000"};
  const Counts all{{"series", 40}, {"total", 40}, {"square", 3000}, {"leaf", 256}, {"branch", 511}};
  Counts saved;
  const auto check_runs = [&](const Counts& runs) {
    for (const auto& [function, count] : runs) CHECK(count <= all.at(function) - saved[function]);
  };
  for (int attempt = 0; attempt < 10; ++attempt) {
    const Process process{program(steps), variables};
    std::this_thread::sleep_for(std::chrono::microseconds{random() % (20'000 + attempt * 40'000)});
    kill_everything();
    check_runs(take_runs());
    if (!std::filesystem::exists(path("run.db"))) continue;
    // --check rolls back an interrupted commit. It runs on a copy, so that the next run has to do the rollback itself.
    run_tool({"sh", "-c", R"(cd "$0" && rm -rf copy && mkdir copy && cp -r run.db* copy)", path("")});
    CHECK_THAT(run_tool(weft({"checkpoint", "copy/run.db", "--check"})), ContainsSubstring(" 0 damaged"));
    Counts now = stored("copy/run.db");
    for (const auto& [function, count] : saved) CHECK(now[function] >= count);
    saved = now;
  }
  const Outcome last = run(steps);
  CHECK(last.output == "8015200000\n8995500500\n32640\n");
  check_runs(last.runs);
  CHECK(stored() == all);
  const std::filesystem::directory_iterator files{*std::filesystem::directory_iterator{path("run.db-values")}};
  CHECK(std::distance(begin(files), end(files)) == 40);
}

TEST_CASE_METHOD(Project, "killed at each step of making a checkpoint and of its first commits, a run resumes") {
  const int step = GENERATE(range(1, 18));
  CAPTURE(step);
  const Words steps{"series=1,20000", "squares=2000"};
  variables["DIE_AT_SYNC"] = std::to_string(step);
  const int status = Process{program(steps), variables}.exit_status();
  CHECK((status == 128 + SIGKILL || (step > 10 && status == 0)));
  kill_everything();
  variables.erase("DIE_AT_SYNC");
  const Outcome second = run(steps);
  CHECK(second.output == "199990000\n2664667000\n");
  CHECK(second.errors.empty());
  CHECK(stored() == Counts{{"series", 1}, {"square", 2000}});
}

TEST_CASE_METHOD(Project, "SIGTERM to a program loses no result that it has seen") {
  Process process{program({"squares=1", "squares=500", "gate"}), variables};
  wait_until("it has its results", [&] { return process.output() == "0\n41541750\n"; });
  send_signal(process.pid(), SIGTERM);
  CHECK(process.exit_status() == 128 + SIGTERM);
  CHECK(stored() == Counts{{"square", 500}});
}

TEST_CASE_METHOD(Project,
                 "a stalled disk holds durable tasks back until it recovers, but no cancel and no other task") {
  Process process{program({"nothing", "gate", "cancel=40000"}), variables};
  wait_until("it has started", [&] { return !stored().empty(); });
  write_file(path("stall"), "");
  write_file(path("gate"), "");
  long before = 0;
  wait_until("tasks have stopped starting", [&] {
    std::this_thread::sleep_for(200ms);
    const long now = std::ranges::count(read_file(path("runs")), '\n');
    return std::exchange(before, now) == now && now > 20'000;
  });
  CHECK(before < 35'000);
  write_file(path("cancel"), "");
  wait_until("the cancel and the other task have got through", [&] {
    const std::string runs = read_file(path("runs"));
    return runs.find("stopped") != std::string::npos && runs.find("plain") != std::string::npos;
  });
  std::filesystem::remove(path("stall"));
  CHECK(process.exit_status() == 0);
  CHECK(stored()["series"] == 40'000);
}

TEST_CASE_METHOD(Project, "a second writer and a foreign file are refused, and nothing is harmed") {
  Process first{program({"squares=3", "gate", "squares=5"}), variables};
  wait_until("it has saved", [&] { return stored() == Counts{{"square", 3}}; });
  CHECK_THAT(run({"squares=9"}, 1).errors, ContainsSubstring("in use: process " + std::to_string(first.pid())));
  CHECK_THAT(run_tool(weft({"checkpoint", "run.db"})), ContainsSubstring("Locked by") && ContainsSubstring("square"));
  write_file(path("gate"), "");
  CHECK(first.exit_status() == 0);
  CHECK(stored() == Counts{{"square", 5}});

  write_file(path("run.db"), "notes");
  CHECK_THAT(run({"squares=1"}, 1).errors, ContainsSubstring("not a weft checkpoint"));
  CHECK(Process{weft({"checkpoint", "run.db"})}.exit_status() == 1);
  CHECK(Process{weft({"checkpoint"})}.exit_status() == 2);
  CHECK(read_file(path("run.db")) == "notes");
}

TEST_CASE_METHOD(Project, "on a disk that fills, the run succeeds and says what it could not save") {
  if (Process{{"unshare", "-rm", "mount", "-t", "tmpfs", "none", path("")}}.exit_status() != 0) {
    skip("no small disk can be mounted here.");
    return;
  }
  variables["WEFT_CHECKPOINT"] = "disk/run.db";
  const std::string script =
      R"(cd "$0" && mkdir disk && mount -t tmpfs -o size=400k none disk && "$@" && cp -r disk/* .)";
  const Words steps{"squares=100", "totals=3,100000", "series=100,1000", "squares=200"};
  Process process{Words{"unshare", "-rm", "sh", "-c", script, path("")} + program(steps), variables};
  REQUIRE(process.exit_status() == 0);
  CHECK_THAT(process.errors(), ContainsSubstring("NOT BEING SAVED") && ContainsSubstring("No space left") &&
                                   ContainsSubstring("the next run will compute again"));
  take_runs();
  variables["WEFT_CHECKPOINT"] = "run.db";
  CHECK(stored()["square"] > 0);
  CHECK(run(steps).output == process.output());
}

TEST_CASE_METHOD(Project, "a standalone scheduler keeps results for one client after another, until SIGTERM") {
  Process scheduler{weft({"scheduler", "--scheduler-file", "s.json", "--host", "127.0.0.1", "--port", "0",
                          "--dashboard-address", "off", "--checkpoint", "run.db"})};
  Process worker{weft({"worker", "--scheduler-file", "s.json", "--nworkers", "1", "--nthreads", "1"})};
  variables = {{"WEFT_SCHEDULER_FILE", "s.json"}};
  CHECK(run({"squares=4", "measure"}).runs == Counts{{"square", 4}, {"measure", 1}});
  revision = 2;
  const Outcome second = run({"squares=5", "unfetched=1000000"});
  CHECK(second.runs == Counts{{"square", 1}, {"series", 1}});
  CHECK_THAT(second.errors, ContainsSubstring("another build"));
  CHECK_THAT(run_tool(weft({"status", "--scheduler-file", "s.json", "--json"})), ContainsSubstring("\"reused\":4"));
  send_signal(scheduler.pid(), SIGTERM);
  CHECK(scheduler.exit_status() == 0);
  CHECK(worker.exit_status() == 0);
  CHECK(stored() == Counts{{"square", 5}, {"measure.v1", 1}, {"series", 1}});
}

}  // namespace
}  // namespace e2e
