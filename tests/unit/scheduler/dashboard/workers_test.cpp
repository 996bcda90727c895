// How problems and the terminal show workers that are silent, restarted or gone.

#include <nlohmann/json.hpp>

#include "scheduler/dashboard/render/metrics.hpp"
#include "scheduler/dashboard/render/problems.hpp"
#include "scheduler/dashboard/render/terminal.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail::dashboard;

TEST_CASE("silent and departed workers are named in full, and a loss has its time") {
  const std::string name = std::string(70, 'w') + "-17";
  Json status = Json::parse(R"({
    "uptime": 100, "tasks": {}, "losses": [{"at": 70, "text": "worker old was killed"}],
    "workers": [{"name": "fine", "state": "serving", "silent_for": null}, {"state": "serving", "silent_for": 6.5}],
    "departed_workers": [{"name": "old", "host": "n1", "at": 70, "finished": 12, "reason": "was killed"}],
    "departed_workers_unlisted": 3})");
  status["workers"][1]["name"] = name;
  status["problems"] = find_problems(status);
  CHECK(status["problems"][1]["at"] == 70);
  CHECK(status["problems"][1]["event"] == "worker old was killed");

  const std::string text = render_status(status);
  CHECK_THAT(text, ContainsSubstring("warning: Nothing has been heard from " + name + " for 7 s."));
  CHECK_THAT(text, ContainsSubstring("warning: 30 s ago, worker old was killed"));
  CHECK_THAT(text, ContainsSubstring("\n" + name + "  -     -    silent for 7 s"));
  CHECK_THAT(text, ContainsSubstring("old       n1    30 s  12        was killed\nand 3 that left earlier\n"));
}

TEST_CASE("workers have a column of actors only if there are any") {
  Json status = Json::parse(R"({"tasks": {}, "workers": [{"name": "a", "actors": 0}, {"name": "b", "actors": 0}]})");
  CHECK_THAT(render_status(status), !ContainsSubstring("ACTORS"));
  status["workers"][1]["actors"] = 37;
  CHECK_THAT(render_status(status), ContainsSubstring("  ACTORS\n") && ContainsSubstring("  37\n"));
  CHECK_THAT(render_metrics(status), ContainsSubstring("weft_worker_actors{worker=\"b\"} 37\n"));
}

TEST_CASE("a long name of a primitive does not cut off who holds it, and stays text") {
  const std::string reason = "waiting for lock '\x1b[2J" + std::string(200, 'n') + "', which a client holds";
  const Json status{{"tasks", Json::object()}, {"waiting", {{{"count", 1}, {"reason", reason}}}}};
  CHECK_THAT(render_explanation(status), ContainsSubstring("which a client holds") && !ContainsSubstring("\x1b"));
}
