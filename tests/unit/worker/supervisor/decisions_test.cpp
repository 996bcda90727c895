// The supervisor's decisions, without any process or clock.

#include <sys/wait.h>

#include <csignal>
#include <vector>

#include "tests/support/catch.hpp"
#include "worker/supervisor/memory_limit.hpp"
#include "worker/supervisor/process_exit.hpp"
#include "worker/supervisor/restart_policy.hpp"
#include "worker/supervisor/shutdown_schedule.hpp"

using namespace weft::detail;
using namespace weft::detail::supervisor;
using namespace std::chrono_literals;

namespace {

using Cause = WorkerExit::Cause;
using Decision = RestartPolicy::Decision;
using Phase = ControlBlock::Phase;
using Startup = RestartPolicy::Startup;
using Paths = std::vector<std::uint64_t>;

constexpr Time start = Time{} + 1h;

/// The control block of a worker that runs the tasks with the paths 11 and 12, and has one idle thread.
struct ServingWorker {
  ServingWorker() {
    block->phase = Phase::serving;
    block->running_tasks[0].path = TaskPath{11};
    block->running_tasks[2].path = TaskPath{12};
    block->running_tasks_used = 3;
  }

  /// Writes what the worker's signal handler would.
  void record_crash(std::uint64_t path) const {
    block->crash_claimed = 1;
    block->crashed_task.path = TaskPath{path};
    block->backtrace.append("frames");
  }

  SharedControlBlock block;
};

Paths suspects_of(const ProcessExit& exit) {
  Paths paths;
  paths.reserve(exit.report.suspects.size());
  for (const WorkerExit::Suspect& suspect : exit.report.suspects) paths.push_back(number(suspect.path));
  return paths;
}

ProcessExit exit_in(Phase phase, Cause cause) { return {phase, {cause, "exited with status 1"}}; }

}  // namespace

TEST_CASE_METHOD(ServingWorker, "a crash is attributed to the task of the thread that crashed") {
  record_crash(12);
  const ProcessExit exit = classify_exit(*block, {.wait_status = SIGSEGV});
  CHECK(exit.report.cause == Cause::crashed);
  CHECK_THAT(exit.report.how, ContainsSubstring("SIGSEGV"));
  CHECK(exit.report.backtrace == "frames");
  CHECK(suspects_of(exit) == Paths{12});
}

TEST_CASE_METHOD(ServingWorker, "a crash outside any task makes every running task a suspect") {
  if (GENERATE(true, false)) record_crash(0);
  const ProcessExit exit = classify_exit(*block, {.wait_status = W_EXITCODE(3, 0)});
  CHECK(exit.report.cause == Cause::crashed);
  CHECK(suspects_of(exit) == Paths{11, 12});
}

TEST_CASE_METHOD(ServingWorker, "a signal from another process is a kill and not a crash") {
  ExitEvidence evidence;
  SECTION("a termination signal") { evidence.wait_status = GENERATE(SIGKILL, SIGTERM, SIGINT, SIGHUP); }
  SECTION("a fatal signal that was sent with kill") {
    record_crash(12);
    block->signal_came_from_outside = 1;
    evidence.wait_status = SIGABRT;
  }
  SECTION("a process that the user's code reaped") {}
  const ProcessExit exit = classify_exit(*block, evidence);
  CHECK(exit.report.cause == Cause::killed);
  CHECK(exit.report.backtrace.empty());
  CHECK(suspects_of(exit) == Paths{11, 12});
}

TEST_CASE_METHOD(ServingWorker, "the supervisor's own kill has no suspects, unless the worker had crashed first") {
  const ExitEvidence evidence{SIGKILL, true, WorkerExit{Cause::infrastructure, "was stopped"}};
  const ProcessExit stopped = classify_exit(*block, evidence);
  CHECK(stopped.report.how == "was stopped");
  CHECK(stopped.report.suspects.empty());

  record_crash(11);
  const ProcessExit crashed = classify_exit(*block, {SIGKILL, false, evidence.kill_reason});
  CHECK(crashed.report.cause == Cause::crashed);
  CHECK(suspects_of(crashed) == Paths{11});
}

TEST_CASE_METHOD(ServingWorker, "a kill by the kernel for memory makes every running task a suspect") {
  const ProcessExit exit = classify_exit(*block, {.wait_status = SIGKILL, .oom_killed = true});
  CHECK(exit.report.cause == Cause::memory);
  CHECK(suspects_of(exit) == Paths{11, 12});
}

TEST_CASE_METHOD(ServingWorker, "an exit at a CUDA error is a crash of the task that got the error") {
  block->gpu_error.append("illegal address");
  block->crashed_task.path = TaskPath{11};
  const ProcessExit exit = classify_exit(*block, {.wait_status = W_EXITCODE(1, 0)});
  CHECK((exit.had_gpu_error && exit.report.cause == Cause::crashed));
  CHECK(exit.report.how == "ended at a CUDA error: illegal address");
  CHECK(suspects_of(exit) == Paths{11});
}

TEST_CASE_METHOD(ServingWorker, "a deliberate exit reports the worker's own reason") {
  block->phase = GENERATE(Phase::finished, Phase::needs_restart, Phase::refused);
  block->exit_reason.append("it was drained");
  const ProcessExit exit = classify_exit(*block, {.wait_status = W_EXITCODE(1, 0)});
  CHECK(exit.report.cause == Cause::infrastructure);
  CHECK(exit.report.how == "ended: it was drained");
  CHECK(exit.report.suspects.empty());
}

TEST_CASE_METHOD(ServingWorker, "a control block that a task has overwritten is read within its bounds") {
  block->running_tasks_used = ~0U;
  CHECK(suspects_of(classify_exit(*block, {.wait_status = SIGKILL})) == Paths{11, 12});
  block->phase = static_cast<Phase>(7);
  block->exit_reason.size = ~std::size_t{0};
  const ProcessExit exit = classify_exit(*block, {.wait_status = SIGKILL});
  CHECK(exit.phase == Phase::refused);
  CHECK(exit.report.how.size() < 5000);
}

TEST_CASE("a worker that had joined is restarted at once, however often it crashes") {
  RestartPolicy policy{forever};
  for (int i = 0; i < 3 * RestartPolicy::max_failed_starts; ++i) {
    CHECK(policy.on_exit(exit_in(Phase::serving, Cause::crashed), start) == Decision::restart_with_warning);
    CHECK(policy.next_start() <= start);
  }
}

TEST_CASE("failed starts double the delay until the policy gives up, and a new program starts afresh") {
  RestartPolicy policy{forever};
  const ProcessExit failed = exit_in(Phase::starting, Cause::crashed);
  for (int program = 0; program < 2; ++program) {
    for (const Duration delay : {50ms, 100ms, 200ms, 400ms}) {
      CHECK(policy.on_exit(failed, start) == Decision::restart_with_warning);
      CHECK(policy.next_start() == start + delay);
    }
    CHECK(policy.on_exit(failed, start) == Decision::give_up_failed_starts);
    CHECK(policy.next_start() == never);
    CHECK(policy.explain_failed_starts(failed, start, "`ulimit -v` is 9") ==
          "which died 5 times in a row before it joined. The last time, it exited with status 1. It never reached "
          "weft::init, which must come first in main. `ulimit -v` is 9, which may be too low.");
    policy.reset();
    CHECK(policy.next_start() <= start);
  }
}

TEST_CASE("joining, or being stopped on purpose, ends a series of failed starts") {
  const ProcessExit interruption =
      GENERATE(exit_in(Phase::serving, Cause::crashed), exit_in(Phase::starting, Cause::infrastructure));
  RestartPolicy policy{forever};
  for (int i = 1; i <= 3 * RestartPolicy::max_failed_starts; ++i) {
    const bool interrupts = i % RestartPolicy::max_failed_starts == 0;
    CHECK(policy.on_exit(interrupts ? interruption : exit_in(Phase::joining, Cause::crashed), start) !=
          Decision::give_up_failed_starts);
  }
}

TEST_CASE("the phase of a deliberate exit decides whether the worker is restarted") {
  const auto [phase, decision, next_start] = GENERATE(table<Phase, Decision, Time>({
      {Phase::serving, Decision::restart, Time{}},
      {Phase::finished, Decision::restart, start + RestartPolicy::initial_delay},
      {Phase::needs_restart, Decision::restart_with_warning, start + RestartPolicy::initial_delay},
      {Phase::refused, Decision::give_up_refused, never},
  }));
  RestartPolicy policy{forever};
  CHECK(policy.on_exit(exit_in(phase, Cause::infrastructure), start) == decision);
  CHECK(policy.next_start() == next_start);
}

TEST_CASE("a slow start causes one warning, and a start that times out is not tried again") {
  RestartPolicy policy{1min};
  policy.on_started(start);
  CHECK(policy.check_startup(start + 9s) == Startup::normal);
  CHECK(policy.check_startup(start + 11s) == Startup::slow);
  CHECK(policy.check_startup(start + 12s) == Startup::normal);
  CHECK(policy.check_startup(start + 61s) == Startup::timed_out);
  const ProcessExit killed = exit_in(Phase::starting, Cause::killed);
  CHECK(policy.on_exit(killed, start + 61s) == Decision::give_up_failed_starts);
  CHECK_THAT(policy.explain_failed_starts(killed, start + 61s, ""), ContainsSubstring("--death-timeout"));
}

TEST_CASE("the earliest deadline starts the drain, except the end of a job that the scheduler shares") {
  ShutdownSchedule schedule;
  CHECK((schedule.next_drain() == nullptr && schedule.end_time() == never));
  schedule.set_deadline({start + 2h, 1min, false});
  schedule.set_deadline({start + 1h, 5min, true});
  CHECK(schedule.next_drain()->drain_at() == start + 55min);
  schedule.set_shares_job_with_scheduler(true);
  CHECK(schedule.next_drain()->drain_at() == start + 119min);
  CHECK(schedule.end_time() == start + 1h);
}

TEST_CASE("the end of the job can move either way, and a suspension postpones it but not the lifetime") {
  ShutdownSchedule schedule;
  schedule.set_deadline({start + 5h, 1min, false});
  schedule.set_deadline({start + 1h, 5min, true});
  schedule.set_deadline({start + 2h, 5min, true});
  CHECK(schedule.end_time() == start + 2h);
  schedule.on_resumed(1h);
  CHECK(schedule.end_time() == start + 3h);
  schedule.set_deadline({never, 5min, true});
  CHECK(schedule.end_time() == start + 5h);
}

TEST_CASE("a shutdown that has begun can only be brought forward") {
  ShutdownSchedule schedule;
  schedule.set_deadline({start + 1h, 5min, false});
  CHECK_FALSE(schedule.has_begun());
  schedule.begin(start + 10s);
  schedule.begin(start + 20s);
  CHECK((schedule.has_begun() && schedule.next_drain() == nullptr));
  CHECK(schedule.kill_at() == start + 10s);
  schedule.begin(start);
  CHECK(schedule.end_time() == start);
}

TEST_CASE("past the memory limit a command is killed only if commands use over a quarter of the limit") {
  CHECK(choose_memory_action(60, 40, 100) == MemoryAction::none);
  CHECK(choose_memory_action(60, 41, 100) == MemoryAction::kill_largest_command);
  CHECK(choose_memory_action(80, 25, 100) == MemoryAction::kill_worker);
  CHECK(choose_memory_action(101, 90, 100) == MemoryAction::kill_worker);
}
