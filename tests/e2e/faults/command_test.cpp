// The `weft` command: starting a cluster by hand, looking at it and ending it.

#include <csignal>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "tests/e2e/faults/cluster.hpp"
#include "tests/e2e/faults/sockets.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

TEST_CASE_METHOD(Sandbox, "a bad value of a setting exits with 2") {
  const Words worker = worker_command(path("absent.json"), "w");
  const Words scheduler = weft_command({"scheduler", "--scheduler-file", path("s.json"), "--host", "127.0.0.1"});
  const std::map<std::string, Words> mistakes{
      {"soonish", scheduler + Words{"--worker-ttl", "soonish"}},
      {"24XB", worker + Words{"--memory-limit", "24XB"}},
      {"many", worker + Words{"--resources", "licence=many"}},
  };
  for (const auto& mistake : mistakes) {
    CAPTURE(mistake.second);
    Process command{mistake.second};
    CHECK(command.exit_status() == 2);
    CHECK_THAT(command.errors(), ContainsSubstring(mistake.first));
  }
}

TEST_CASE_METHOD(Sandbox, "a cluster that is started by hand runs tasks and shows its status and shuts down") {
  Cluster cluster{*this};
  Process& small = cluster.add_worker("small");
  Process pair{weft_command({"worker", "--program", this_program(), "--name", "w", "--nworkers", "2", "--nthreads", "3",
                             "--resources", "licence=2,db=1"}),
               {{"WEFT_SCHEDULER_FILE", cluster.file()}, {"WEFT_MEMORY_LIMIT", "1.5 gib"}}};
  const weft::Client client = cluster.connect();
  client.wait_for_workers(3, connect_timeout);
  REQUIRE(worker_names(client) == Words{"small", "w-0", "w-1"});
  CHECK(client.with({.resources = {{"licence", 2}, {"db", 1}}}).submit(where).get() != "small");
  CHECK(start_tree_walk(client, 4).get() == tree_walk_answer(4));
  await_task_count(client, "finished", 4 * tasks_per_input + 2);

  const Words ask = weft_command({"status", "--scheduler-file", cluster.file()});
  CHECK_THAT(run_tool(ask), ContainsSubstring("small") && ContainsSubstring("w-1"));
  const auto status = nlohmann::json::parse(run_tool(ask + Words{"--json"}));
  CHECK(status.at("tasks").at("finished").get<long>() == 4 * tasks_per_input + 2);
  CHECK(status.at("quarantined_gpus").is_array());
  REQUIRE(status.at("workers").size() == 3);
  for (const nlohmann::json& worker : status.at("workers")) {
    const auto name = worker.at("name").get<std::string>();
    CHECK(worker.at("pid").get<pid_t>() == worker_pid(client, name));
    CHECK_THAT(worker.at("host").get<std::string>(), ContainsSubstring(host_name()));
    CHECK_FALSE(worker.at("cpus").empty());
    CHECK(worker.contains("gpu"));
    CHECK(worker.at("nthreads").get<int>() == (name == "small" ? 1 : 3));
    if (name != "small") CHECK(worker.at("memory_limit").get<std::uint64_t>() == 1536 * mebibyte);
  }

  CHECK(Process{weft_command({"shutdown", "--scheduler-file", cluster.file()})}.exit_status() == 0);
  CHECK(cluster.scheduler().exit_status() == 0);
  CHECK(small.exit_status() == 0);
  CHECK(pair.exit_status() == 0);
  CHECK((cluster.scheduler().output() + small.output()).empty());
  CHECK_THROWS_AS(client.submit(inc, 1).get(), weft::ConnectionLost);
}

TEST_CASE_METHOD(Sandbox, "status and shutdown exit with 1 when there is no scheduler") {
  Cluster cluster{*this};
  const ClosedPort closed;
  const std::string stale = cluster.redirected_file(closed.port());
  send_signal(cluster.scheduler().pid(), SIGKILL);
  cluster.scheduler().exit_status();
  for (const char* name : {"status", "shutdown"}) {
    for (const std::string& file : {path("absent.json"), stale}) {
      Process command{weft_command({name, "--scheduler-file", file})};
      CHECK(command.exit_status() == 1);
      CHECK_THAT(command.errors(), ContainsSubstring(file));
    }
  }
}

TEST_CASE_METHOD(Sandbox, "a scheduler with an idle timeout ends by itself") {
  Cluster cluster{*this, {"--idle-timeout", "500ms"}};
  CHECK(cluster.scheduler().exit_status() == 0);
  CHECK_THAT(lower_case(cluster.scheduler().errors()), ContainsSubstring("idle"));
}

TEST_CASE_METHOD(Sandbox, "on a cluster that can grow a task waits for a worker that fits") {
  Cluster cluster{*this};
  cluster.add_worker("plain");
  const weft::Client client = cluster.connect();
  const auto licensed = client.with({.resources = {{"licence", 1}}}).submit(where);
  await_task_count(client, "waiting", 1);
  cluster.add_worker("late", {"--resources", "licence=1"});
  CHECK(licensed.get() == "late");
}

TEST_CASE_METHOD(Sandbox, "a task that waits for workers past the limit is unschedulable") {
  const Cluster cluster{*this, {"--no-workers-timeout", "1s"}};
  const weft::Client client = cluster.connect();
  CHECK_THAT(error_of<weft::Unschedulable>(client.submit(inc, 1)), ContainsSubstring("worker"));
}

TEST_CASE_METHOD(Sandbox, "a worker waits while the scheduler file is absent or empty or cut short") {
  const Cluster cluster{*this};
  const std::string whole = read_file(cluster.file());
  const std::string late = path("late.json");
  Process worker{worker_command(late, "w")};
  const weft::Client client = cluster.connect();
  for (const std::size_t size : {std::size_t{0}, whole.size() / 2, whole.size()}) {
    CHECK_THROWS_AS(client.wait_for_workers(1, 400ms), weft::TimedOut);
    REQUIRE(worker.running());
    write_file(late, whole.substr(0, size));
    std::filesystem::permissions(late, std::filesystem::status(cluster.file()).permissions());
  }
  client.wait_for_workers(1, connect_timeout);
  CHECK(client.submit(where).get() == "w");
}

TEST_CASE_METHOD(Sandbox, "when no scheduler appears the error names the file and the address") {
  const std::string address = "127.0.0.1:" + std::to_string(free_ports(1));
  const std::string stale = Cluster{*this}.altered_file("address", "tcp://" + address);
  const Words impatient{"--death-timeout", "500ms"};
  Process without_file{worker_command(path("absent.json"), "w") + impatient};
  Process without_scheduler{worker_command(stale, "w") + impatient};

  CHECK_THROWS_AS(start({.scheduler_file = path("absent.json"), .death_timeout = 200ms}), weft::ConnectionLost);
  CHECK_THROWS_WITH(start({.scheduler_file = stale, .death_timeout = 200ms}),
                    ContainsSubstring(stale) && ContainsSubstring(address));
  CHECK(without_file.exit_status() == 1);
  CHECK_THAT(without_file.errors(), ContainsSubstring(path("absent.json")));
  CHECK(without_scheduler.exit_status() == 1);
  CHECK_THAT(without_scheduler.errors(), ContainsSubstring(stale) && ContainsSubstring(address));
}

TEST_CASE_METHOD(Sandbox, "a supervisor gives up on a program that cannot join") {
  const Cluster cluster{*this};
  const std::string program = GENERATE("/bin/false", "/no/such/program");
  Process worker{weft_command({"worker", "--scheduler-file", cluster.file(), "--program", program, "--nworkers", "1"})};
  CHECK(worker.exit_status() == 1);
  CHECK_THAT(worker.errors(), ContainsSubstring(program));
}

TEST_CASE_METHOD(Sandbox, "a program that never reaches init is said to be slow and not to have died") {
  const Cluster cluster{*this};
  const std::string program = path("dawdler");
  write_file(program, "#!/bin/sh\nexec sleep 600\n");
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  Process worker{weft_command({"worker", "--scheduler-file", cluster.file(), "--program", program, "--nworkers", "1",
                               "--death-timeout", "2s"})};
  CHECK(worker.exit_status() == 1);
  CHECK_THAT(worker.errors(), ContainsSubstring("did not reach weft::init within 2 s") &&
                                  ContainsSubstring("--death-timeout") && !ContainsSubstring("times in a row"));
}

TEST_CASE_METHOD(Sandbox, "a missing interface is an error that lists the others unless a later choice exists") {
  const Words scheduler = weft_command({"scheduler", "--scheduler-file", path("s.json"), "--port", "0", "--interface"});
  Process refused{scheduler + Words{"absent0"}};
  CHECK(refused.exit_status() != 0);
  CHECK_THAT(refused.errors(), ContainsSubstring("absent0") && Catch::Matchers::Matches(R"([\s\S]*\blo\b[\s\S]*)"));

  const Process accepted{scheduler + Words{"absent0,lo"}};
  wait_until("the scheduler has written its file", [&] { return nlohmann::json::accept(read_file(path("s.json"))); });
  CHECK_THAT(read_file(path("s.json")), ContainsSubstring("127.0.0.1"));
  CHECK_THAT(accepted.errors(), ContainsSubstring("absent0"));
}

TEST_CASE_METHOD(Sandbox, "the worker that finds its port range used up says so") {
  const int first = free_ports(3);
  const Listener taken{first + 1};
  const Words range{"--worker-port", std::to_string(first) + ":" + std::to_string(first + 2)};
  Cluster cluster{*this};
  cluster.add_worker("a", range);
  cluster.add_worker("b", range);
  CHECK_THROWS(Listener{first});
  CHECK_THROWS(Listener{first + 2});

  Process third{worker_command(cluster.file(), "c") + range};
  CHECK(third.exit_status() == 1);
  CHECK_THAT(third.errors(), ContainsSubstring("used up") && ContainsSubstring(std::to_string(first)));
  CHECK(worker_names(cluster.connect()) == Words{"a", "b"});
}

TEST_CASE_METHOD(Sandbox, "a browser at the task port is pointed to the dashboard") {
  const Cluster cluster{*this};
  const Connection browser{cluster.address().port};
  browser.send("GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n");
  const std::string answer = browser.await_close();
  CHECK(answer.starts_with("HTTP/1."));
  CHECK_THAT(answer, ContainsSubstring("dashboard") && !ContainsSubstring(cluster.field("token")));
}

}  // namespace
}  // namespace e2e
