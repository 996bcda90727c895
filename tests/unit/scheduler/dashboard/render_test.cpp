#include <nlohmann/json.hpp>

#include "scheduler/dashboard/address.hpp"
#include "scheduler/dashboard/render/metrics.hpp"
#include "scheduler/dashboard/render/problems.hpp"
#include "scheduler/dashboard/render/report.hpp"
#include "scheduler/dashboard/render/terminal.hpp"
#include "scheduler/dashboard/tunnel.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;
using namespace weft::detail::dashboard;

TEST_CASE("the ssh line goes through the login host") {
  const Environment job{{"USER", "ada"}, {"SLURM_SUBMIT_HOST", "login2"}};
  CHECK(ssh_command({{"", 8787}, "n7"}, job) == "ssh -N -L 8787:n7:8787 ada@login2");
  CHECK(ssh_command({{"10.1.0.7", 9000}, "n7", "hpc.example"}, job) == "ssh -N -L 9000:10.1.0.7:9000 ada@hpc.example");
  CHECK(ssh_command({{"fd00::7", 80}, "n7", "al@gate"}, job) == "ssh -N -L '8787:[fd00::7]:80' al@gate");
  CHECK(ssh_command({{"127.0.0.1", 8787}, "n7"}, job) == "ssh -N -L 8787:127.0.0.1:8787 -J ada@login2 ada@n7");
  CHECK(ssh_command({{"127.0.0.1", 8787}, "n7"}, {{"USER", "ada"}}) == "ssh -N -L 8787:127.0.0.1:8787 ada@n7");
}

TEST_CASE("a guessed login host keeps its domain") {
  const Route route{{"", 8787}, "login2.hpc.example"};
  const std::string line = "ssh -N -L 8787:login2:8787 ada@login2.hpc.example";
  CHECK(ssh_command(route, {{"USER", "ada"}}) == line);
  CHECK(ssh_command(route, {{"USER", "ada"}, {"SLURM_SUBMIT_HOST", "login2"}}) == line);
  CHECK(ssh_command({{"127.0.0.1", 80}, route.node}, {{"USER", "ada"}}) ==
        "ssh -N -L 8787:127.0.0.1:80 ada@login2.hpc.example");
  CHECK(ssh_command({{"", 8787}, "10.1.0.7"}, {{"USER", "ada"}}) == "ssh -N -L 8787:10.1.0.7:8787 ada@10.1.0.7");
}

TEST_CASE("metrics escape their labels, and add up functions of one name") {
  const Json function{{"name", "a\"b\\c\nd"}, {"finished", 2}};
  const std::string text = render_metrics({{"tasks", {{"finished", 123'456'789'012}}},
                                           {"functions", {function, function}},
                                           {"workers", Json::array({{{"name", "w"}, {"gpu", nullptr}}})}});
  CHECK_THAT(text, ContainsSubstring("\nweft_function_tasks_finished_total{function=\"a\\\"b\\\\c\\nd\"} 4\n"));
  CHECK_THAT(text, ContainsSubstring("\nweft_tasks_finished_total 123456789012\n"));
  CHECK_THAT(text, !ContainsSubstring("spilled"));
}

TEST_CASE("spilling and transports are shown, with workers that are alike in one row") {
  Json status{{"tasks", Json::object()}};
  for (const char* name : {"a", "b"}) {
    status["workers"].push_back(
        {{"name", name},
         {"spilled_bytes", 3 << 20},
         {"transport",
          {{"name", "ucx"}, {"device", "mlx5_0"}, {"note", "slow\nlink"}, {"fallbacks", 2}, {"bytes_sent", 1024}}}});
  }
  CHECK_THAT(render_status(status),
             ContainsSubstring("SPILLED") && ContainsSubstring("3 MiB") &&
                 ContainsSubstring("\nucx        mlx5_0  2        2 KiB  0 B       4          slow\\nlink\n"));
  CHECK_THAT(render_metrics(status),
             ContainsSubstring("\nweft_worker_spilled_bytes{worker=\"b\"} 3145728\n") &&
                 ContainsSubstring("\nweft_worker_transport_fallbacks_total{worker=\"a\"} 2\n") &&
                 ContainsSubstring("_info{worker=\"a\",transport=\"ucx\",device=\"mlx5_0\"} 1\n"));
  CHECK_THAT(text_at(find_problems(status).at(0), "text"),
             ContainsSubstring("4 transfers failed and fell back to TCP, on a, b"));
}

TEST_CASE("times, cancelled tasks, slow workers and the longest tasks are shown") {
  Json status = Json::parse(R"json({"tasks": {"cancelled": 188},
    "progress": {"done": 12, "pending": 0, "cancelled": 188, "fraction": 0.06, "time_left": null},
    "functions": [{"name": "f", "finished": 3, "cancelled": 188, "seconds": 90, "mean_seconds": 4.2e-7},
                  {"name": "g", "finished": 1, "mean_seconds": 8}, {"name": "g", "failed": 3, "mean_seconds": 4}],
    "workers": [{"name": "a", "host": "n1", "state": "serving", "slowdown": 3.04}, {"name": "b", "slowdown": null}],
    "longest_running": [{"call": "f(\u001b)", "worker": "a", "age": 61, "waiting": false}]})json");
  CHECK_THAT(render_status(status),
             ContainsSubstring("188 cancelled\nrun: 12 of 200 top-level tasks done, 188 cancelled\n") &&
                 ContainsSubstring("1 min 30 s  0.42 us\n") && ContainsSubstring("serving, 3.0x slower") &&
                 ContainsSubstring("\n1 min 1 s    computing  a       f(\\x1b)\n"));
  CHECK_THAT(render_metrics(status), ContainsSubstring("\nweft_tasks_cancelled_total 188\n") &&
                                         ContainsSubstring("\nweft_function_seconds_total{function=\"f\"} 90\n") &&
                                         ContainsSubstring("\nweft_function_mean_seconds{function=\"g\"} 5\n") &&
                                         ContainsSubstring("\nweft_worker_slowdown_ratio{worker=\"a\"} 3.04\n") &&
                                         !ContainsSubstring("slowdown_ratio{worker=\"b\"}") &&
                                         !ContainsSubstring("run_time_left"));
  REQUIRE(find_problems(status).size() == 1);
  CHECK_THAT(text_at(find_problems(status)[0], "text"), ContainsSubstring("a on n1 is slow: it takes 3.0 times"));

  status["progress"] = {{"done", 1}, {"pending", 1}, {"fraction", 0.29}, {"time_left", 9.5}};
  CHECK_THAT(render_status(status), ContainsSubstring("done, about 29% of the work, 10 s left\n"));
  status["progress"] = {{"pending", 1}};
  CHECK_THAT(render_status(status), ContainsSubstring("run: 0 of 1 top-level task done, time left unknown\n"));
}

TEST_CASE("a checkpoint is shown, and its problem is an error") {
  const Json status = Json::parse(R"({"tasks": {}, "checkpoint":
    {"file": "run.db", "results": 7, "bytes": 2048, "reused": 3, "unwritten": 1, "problem": "The disk is full."}})");
  CHECK_THAT(render_status(status), ContainsSubstring("\ncheckpoint run.db: 7 results in 2 KiB, 3 reused, 1 waiting"));
  CHECK_THAT(render_metrics(status), ContainsSubstring("\nweft_checkpoint_reused_total 3\n"));
  CHECK(find_problems(status).at(0) == Json{{"level", "error"}, {"text", "The disk is full."}});
}

TEST_CASE("problems stay few however many workers have them") {
  Json status{{"tasks", {{"failed", 0}}}};
  CHECK(find_problems(status).empty());
  for (int i = 0; i < 1000; ++i)
    status["workers"].push_back(
        {{"name", "w" + std::to_string(i)}, {"memory", 95}, {"memory_limit", 100}, {"time_left", 90 + i}});
  const Json problems = find_problems(status);
  REQUIRE(problems.size() == 2);
  CHECK_THAT(text_at(problems[0], "text"), ContainsSubstring("on w0, w1, w2 and 997 more"));
  CHECK_THAT(text_at(problems[1], "text"), ContainsSubstring("as little as 1 min 30 s"));
}

TEST_CASE("an explanation lists needs beside what workers have, without control characters") {
  const Json status = Json::parse(R"({"tasks": {}, "waiting": [{
    "count": 3, "function": "train\u001b[2J", "reason": "no worker has what it takes", "needs": "1 cpu, 1 gpu",
    "workers": [{"count": 2, "example": "w0", "has": "4 cpus", "verdict": "too few GPUs"}], "advice": "Start one."}]})");
  CHECK(render_explanation(status) ==
        "3 tasks such as train\\x1b[2J: no worker has what it takes.\n"
        "  each needs          1 cpu, 1 gpu\n"
        "  w0 and 1 more have  4 cpus        too few GPUs\n"
        "  Start one.\n");
}

TEST_CASE("a report holds no key, and a log cannot break out of it") {
  const ScratchFolder folder;
  History history;
  history.logs.append("w", "</script><b>\xff");
  write_report(folder.path() / "report.html", {{"dashboard_link", "http://localhost/?key=0123abcd"}}, history);
  CHECK_THAT(folder.read("report.html"), ContainsSubstring("\\u003c/script>\\u003cb>\xef\xbf\xbd"));
  CHECK_THAT(folder.read("report.html"), !ContainsSubstring("0123abcd"));
  CHECK_THROWS_WITH(check_report_path(folder.path() / "absent/report.html"), ContainsSubstring("No such file"));
  CHECK_THROWS_WITH(check_report_path(folder.path()), ContainsSubstring("Is a directory"));
}

TEST_CASE("the dashboard's address may leave out its host or its port") {
  CHECK(!parse_address("off"));
  CHECK(parse_address("")->text() == ":8787");
  CHECK(parse_address(":0")->text() == ":0");
  CHECK(parse_address("9000")->text() == ":9000");
  CHECK(parse_address("10.1.0.7")->text() == "10.1.0.7:8787");
  CHECK(parse_address("[::1]:80")->host == "::1");
  for (const char* wrong : {":65536", "-1", "node:", "node:http", "http://node:80", "::1"})
    CHECK_THROWS_WITH(parse_address(wrong), ContainsSubstring("HOST:PORT"));
}
