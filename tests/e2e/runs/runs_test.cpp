// Consecutive and overlapping runs on a standing cluster. program/main.cpp prints a line for each worker, with what the
// worker sees: its argument, its configuration file, its setup, $ALPHA, $BETA, a worker-local value, and how many such
// lines its process has made.

#include <csignal>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "tests/e2e/by_hand/cluster.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

class Runs : public Sandbox {
 public:
  void add_worker(const std::string& name, const Variables& variables = {}, const Words& flags = {}) {
    workers_
        .emplace_back(weft_command({"worker", "--scheduler-file", cluster_.file(), "--name", name, "--nworkers", "1",
                                    "--nthreads", "1"}) +
                          flags,
                      variables)
        .await_error_text("connected to the scheduler");
  }

  /// Starts the program in a folder whose configuration file has this text.
  Process& start(const std::string& folder, const std::string& config, const Words& arguments,
                 Variables variables = {}) {
    std::filesystem::create_directories(path(folder));
    write_file(path(folder + "/config.txt"), config);
    variables["WEFT_SCHEDULER_FILE"] = cluster_.file();
    return clients_.emplace_back(Words{"env", "-C", path(folder), RUNS_PROGRAM} + arguments, variables);
  }

  static std::string output_of(Process& client) {
    REQUIRE(client.exit_status() == 0);
    return client.output();
  }

  static void await_output(const Process& client) {
    wait_until("the client has printed", [&] { return !client.output().empty(); });
  }

  [[nodiscard]] nlohmann::json status() const {
    return nlohmann::json::parse(run_tool(weft_command({"status", "--scheduler-file", cluster_.file(), "--json"})));
  }

 private:
  Cluster cluster_{*this};
  std::list<Process> workers_;
  std::list<Process> clients_;
};

TEST_CASE_METHOD(Runs, "each run sees its own arguments, files and environment, and nothing of the last") {
  add_worker("w", {{"BETA", "workers"}});
  CHECK(output_of(start("a", "one", {"1"}, {{"ALPHA", "x"}})) == "1 one 1 x workers 1 1\n");
  CHECK(output_of(start("a", "two", {"1"}, {{"ALPHA", "x"}})) == "1 two 1 x workers 1 1\n");
  Process& last = start("b", "three", {"2"}, {{"BETA", "clients"}});
  CHECK(output_of(last) == "2 three 2 - clients 2 1\n");
  CHECK(last.errors().empty());
}

TEST_CASE_METHOD(Runs,
                 "a late worker gets the run's settings, and a second client is warned that its own do not apply") {
  add_worker("early");
  Process& first = start("a", "one", {"1", "stay"}, {{"ALPHA", "x"}});
  await_output(first);
  add_worker("late");
  wait_until("the late worker has joined", [&] { return status().at("workers").size() == 2; });
  Process& second = start("b", "two", {"2"}, {{"ALPHA", "y"}});
  CHECK(output_of(second) == "1 one 2 x - 1 2\n1 one 2 x - 1 1\n");
  CHECK_THAT(second.errors(), ContainsSubstring("`1 stay`, not `2`") && ContainsSubstring("differs in ALPHA") &&
                                  ContainsSubstring("tasks run in " + path("a")) &&
                                  ContainsSubstring("a setup of their own"));
  tally("a/gate").add();
  CHECK(first.exit_status() == 0);
}

TEST_CASE_METHOD(Runs, "a detached task keeps its run alive, even on a new worker, and the next client is warned") {
  add_worker("w");
  CHECK(output_of(start("a", "one", {"1", "fire"})) == "1 one 1 - - 1 1\n");
  for (const pid_t pid : descendants()) {
    if (command_line(pid).starts_with(RUNS_PROGRAM)) send_signal(pid, SIGKILL);
  }
  tally("a/gate").add();
  wait_until("the detached task has run", [&] { return read_file(path("a/fired")).ends_with('\n'); });
  CHECK(read_file(path("a/fired")) == "1 1\n");
  wait_until("the scheduler has forgotten the task", [&] { return status().at("tasks").at("held") == 0; });

  CHECK(output_of(start("b", "two", {"2", "fire"})) == "2 two 2 - - 2 1\n");
  Process& third = start("b", "two", {"3"});
  CHECK(third.exit_status() == 0);
  CHECK_THAT(third.errors(),
             ContainsSubstring("fire_and_forget tasks still run") && ContainsSubstring("`2 fire`, not `3`"));
}

TEST_CASE_METHOD(Runs, "workers started with --program outlast runs, and clients are warned of that") {
  add_worker("w", {}, {"--program", RUNS_PROGRAM, "--", "1"});
  Process& first = start("a", "one", {"1"});
  CHECK(output_of(first) == "1  1 - - 1 1\n");
  CHECK(first.errors().empty());
  Process& again = start("a", "one", {"1"});
  CHECK(output_of(again) == "1  1 - - 1 2\n");
  CHECK_THAT(again.errors(), ContainsSubstring("--program") && ContainsSubstring("globals of an earlier run"));
  Process& other = start("a", "one", {"2"});
  CHECK(output_of(other) == "1  2 - - 1 3\n");
  CHECK_THAT(other.errors(), ContainsSubstring("`1`, not `2`") && ContainsSubstring("client.setup"));
}

}  // namespace
}  // namespace e2e
