#include "launch/slurm/deadline.hpp"

#include <ctime>

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;
using namespace weft::detail::slurm;
using namespace std::chrono_literals;

TEST_CASE("the deadline comes from the variable, else from squeue, and a hanging squeue gives none") {
  const ScratchFolder folder;
  const Environment job{{"PATH", folder.path().string() + ":/usr/bin:/bin"}};
  const auto seconds_left = [](const Environment& environment) {
    return to_seconds(job_deadline("7", environment).value() - Clock::now());
  };
  folder.write_script("squeue", "echo '8|1:00'; echo '7|1-00:00:00'");
  CHECK(std::abs(seconds_left(job) - 86'400) < 10);

  Environment newer = job;
  newer["SLURM_JOB_END_TIME"] = std::to_string(std::time(nullptr) + 600);
  CHECK(std::abs(seconds_left(newer) - 600) < 10);

  folder.write_script("squeue", "echo '7|INVALID'");
  CHECK(seconds_left(job) < 0.1);
  folder.write_script("squeue", "echo '7|UNLIMITED'");
  CHECK_FALSE(job_deadline("7", job));
  folder.write_script("squeue", "sleep 600");
  CHECK_FALSE(job_deadline("7", job, 50ms));
}

TEST_CASE("the drain margin is five minutes, or a fifth of a short lifetime") {
  CHECK(default_drain_margin(5h) == 5min);
  CHECK(default_drain_margin(1min) == 12s);
}

TEST_CASE("the deadline is asked for less often as a job ages or has more ranks, and just before the drain") {
  const Time start{1h};
  CHECK(next_deadline_query(start, start, never, 1) == start + 5s);
  CHECK(next_deadline_query(start, start + 1h, never, 1) == start + 61min);
  CHECK(next_deadline_query(start, start + 1h, never, 600) == start + 80min);
  CHECK(next_deadline_query(start, start + 1h, start + 1h + 10s, 1) == start + 1h + 8s);
  CHECK(next_deadline_query(start, start + 1h, start + 1h + 1s, 1) == start + 61min);
}

TEST_CASE("only Slurm's own word makes a SIGTERM the time limit") {
  const ScratchFolder folder;
  const Environment job{{"PATH", folder.path().string() + ":/usr/bin:/bin"}, {"SLURM_JOB_END_TIME", "1"}};
  folder.write_script("squeue", "echo 'JOBID|REASON|'; echo '8|TimeLimit|'; echo '7|None|'");
  CHECK(is_at_time_limit("8", job, 1min));
  CHECK_FALSE(is_at_time_limit("7", job, 1min));
  folder.write_script("squeue", "sleep 600");
  CHECK_FALSE(is_at_time_limit("8", job, 50ms));
}
