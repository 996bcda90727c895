#include "launch/slurm/queue.hpp"

#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace weft::detail::launch;
using namespace weft::detail::slurm;
using namespace std::chrono_literals;

namespace {

StartForecast forecast(const std::string& state, const std::string& reason, const std::string& partitions = "a") {
  const JobStatus status = job_status({.id = "1", .state = state, .reason = reason, .partitions = partitions}, "");
  CHECK(status.state == JobState::pending);
  return status.forecast;
}

}  // namespace

TEST_CASE("a job that is barred from its only partition will never start") {
  const std::string reason = GENERATE("Job's QOS not permitted to use this partition (a allows long not normal)",
                                      "Job's account not known, so it can't use this partition (a allows lab)",
                                      "uid_7_not_in_group_permitted_to_use_this_partition_(a)._groups_allowed:_lab");
  CHECK(forecast("PENDING", reason) == StartForecast::never);
  CHECK(forecast("PENDING", reason, "a,b") == StartForecast::stalled);
}

TEST_CASE("a requeued job waits normally unless it is held") {
  CHECK(forecast("PENDING", "BeginTime") == StartForecast::normal);
  CHECK(forecast("PENDING", "launch failed requeued held") == StartForecast::never);
  CHECK(forecast("PENDING", "JobHoldMaxRequeue") == StartForecast::never);
  CHECK(forecast("PENDING", "JobHeldAdmin") == StartForecast::stalled);
  CHECK(forecast("PENDING", "job requeued in held state") == StartForecast::stalled);
  CHECK(forecast("REQUEUE_HOLD", "None") == StartForecast::stalled);
  CHECK(forecast("SPECIAL_EXIT", "None") == StartForecast::stalled);
}

TEST_CASE("a running job's end is on the steady clock, and moves only when Slurm moves it") {
  QueueTranslator translator{"script"};
  const Time now = Clock::now();
  const std::chrono::system_clock::time_point wall{1'800'000'000s};
  const auto end = [&](const char* state, const char* text, Duration drift = {}) {
    return translator.translate({{.id = "1", .state = state, .end = text}}, now + drift, wall).at(0).end;
  };
  CHECK(end("RUNNING", "1800000600") == now + 10min);
  CHECK(end("RUNNING", "1800000600", 3ms) == now + 10min);
  CHECK(end("RUNNING", "1800000020") == now + 20s);
  CHECK(end("RUNNING", "1799999990") == now - 10s);
  for (const char* text : {"NONE", "N/A", "Unknown", "0", "1831536000", "2027-01-15T08:10:00"})
    CHECK_FALSE(end("RUNNING", text));
  for (const char* state : {"PENDING", "SUSPENDED", "COMPLETING"}) CHECK_FALSE(end(state, "1800000600"));
}
