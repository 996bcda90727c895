// A whole program with WEFT_IN_PROCESS: in gdb, when it ends, and where it cannot have one process.

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "tests/e2e/by_hand/process.hpp"
#include "tests/e2e/support/e2e.hpp"
#include "tests/support/skip.hpp"

namespace e2e {
namespace {

Variables in_process(Variables more = {}) {
  more["WEFT_IN_PROCESS"] = "1";
  return more;
}

bool has_gdb() {
  if (Process{{"sh", "-c", "command -v gdb"}}.exit_status() == 0) return true;
  skip("this case needs gdb.");
  return false;
}

// Returns all that gdb and the program have printed.
std::string debug(const Words& commands, const Words& arguments) {
  Words words{"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set auto-solib-add off"};
  for (const std::string& command : commands) words = words + Words{"-ex", command};
  // The dashboard gets a free port, since finding its usual one taken would throw.
  Process gdb{words + Words{"--args", DEBUGGED_PROGRAM} + arguments,
              in_process({{"WEFT_DASHBOARD_ADDRESS", "127.0.0.1:0"}})};
  gdb.exit_status();
  const std::string printed = gdb.output() + gdb.errors();
  CHECK_THAT(printed, !ContainsSubstring("weft["));  // The start of a line of weft's log.
  return printed;
}

// The program's worker ttl is 100 ms, and its tasks' timeout 500 ms.
TEST_CASE_METHOD(Sandbox, "gdb holds a nested task for longer than every limit") {
  if (!has_gdb()) return;
  CHECK_THAT(debug({"break marked_leaf", "run", "backtrace 2", "shell sleep 1", "continue"}, {"walk"}),
             ContainsSubstring("marked_leaf (value=7)") && ContainsSubstring("walk (lo=7, hi=8)") &&
                 ContainsSubstring("sum 4950") && ContainsSubstring("exited normally"));
}

TEST_CASE_METHOD(Sandbox, "short pauses in gdb do not add up to a timeout") {
  if (!has_gdb()) return;
  Words commands{"break count_steps", "run"};
  std::string evidence;
  SECTION("steps") {
    for (int i = 0; i < 20; ++i) commands = commands + Words{"next", "shell sleep 0.04"};
    commands.emplace_back("print step > 5");
    evidence = "$1 = true";
  }
  SECTION("a condition, which holds only the task's thread") {
    write_file(path("slow.py"),
               "import time\n"
               "class Slow(gdb.Breakpoint):\n"
               "    def stop(self): time.sleep(0.04)\n"
               "Slow('counted_step')\n");
    commands.push_back("source " + path("slow.py"));
    evidence = "Breakpoint 2 at";
  }
  CHECK_THAT(debug(commands + Words{"continue"}, {"steps", "20"}),
             ContainsSubstring(evidence) && ContainsSubstring("steps 20"));
}

TEST_CASE_METHOD(Sandbox, "a task that runs for too long in gdb still times out") {
  if (!has_gdb()) return;
  CHECK_THAT(debug({"break wait_for_stop", "run", "continue"}, {"overrun"}), ContainsSubstring("timed out"));
}

TEST_CASE_METHOD(Sandbox, "gdb stops where a task crashes or throws") {
  if (!has_gdb()) return;
  CHECK_THAT(debug({"run"}, {"segfault"}),
             ContainsSubstring("received signal SIGSEGV") && ContainsSubstring("read_through (address=8)"));
  // Looking for GPUs must not stop gdb first.
  if (::access("/dev/nvidiactl", F_OK) != 0) ::unsetenv("WEFT_GPUS");
  CHECK_THAT(debug({"start", "sharedlibrary libstdc", "catch throw", "continue", "backtrace 2"}, {"throw"}),
             ContainsSubstring("exception thrown") && ContainsSubstring("in throw_error ()"));
}

TEST_CASE_METHOD(Sandbox, "a task that crashes or exits ends the one process, which says so") {
  Process crashing{{DEBUGGED_PROGRAM, "segfault"}, in_process()};
  const int status = crashing.exit_status();
  CHECK(status != 0);
  // A sanitizer handles the signal itself.
  if (status == 128 + SIGSEGV) CHECK_THAT(crashing.errors(), ContainsSubstring("a task has crashed on worker worker-"));

  Process exiting{{DEBUGGED_PROGRAM, "exit"}, in_process()};
  CHECK(exiting.exit_status() == 1);
  CHECK_THAT(exiting.errors(), ContainsSubstring("a task has called exit") && ContainsSubstring("WEFT_IN_PROCESS"));
}

TEST_CASE_METHOD(Sandbox, "static objects are destroyed only once no task runs") {
  Process heeding{{DEBUGGED_PROGRAM, "heed"}, in_process()};
  Process ignoring{{DEBUGGED_PROGRAM, "ignore"}, in_process()};
  CHECK(heeding.exit_status() == 3);
  CHECK(heeding.output() == "returning\nstopped\ndestroyed\n");
  CHECK(heeding.errors().empty());
  CHECK(ignoring.exit_status() == 3);
  CHECK(ignoring.output() == "returning\n");
  CHECK_THAT(ignoring.errors(), ContainsSubstring("1 task still running"));
}

TEST_CASE_METHOD(Sandbox, "a launch that needs other processes is refused with the fix") {
  const auto refusal = [](const Variables& variables) {
    Process program{{DEBUGGED_PROGRAM, "walk"}, in_process(variables)};
    CHECK(program.exit_status() == 1);
    return program.errors();
  };
  CHECK_THAT(refusal({{"WEFT_SCHEDULER_FILE", path("weft.json")}}),
             ContainsSubstring("scheduler file") && ContainsSubstring("turn WEFT_IN_PROCESS off"));
  CHECK_THAT(refusal({{"OMPI_COMM_WORLD_SIZE", "2"},
                      {"OMPI_COMM_WORLD_RANK", "1"},
                      {"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
                      {"OMPI_COMM_WORLD_LOCAL_SIZE", "2"}}),
             ContainsSubstring("2 ranks") && ContainsSubstring("Start one rank"));
  CHECK_THAT(refusal({{"WEFT_LOCAL_DIRECTORY", "/dev/null/spill"}}), ContainsSubstring("/dev/null/spill"));
}

}  // namespace
}  // namespace e2e
