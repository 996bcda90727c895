#include "launch/slurm/prologue.hpp"

#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "launch/slurm/script.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;
using namespace weft::detail::slurm;
using namespace std::chrono_literals;

namespace {

/// A job script that runs without Slurm. In place of the workers, it prints the variable RESULT.
struct Job : ScratchFolder {
  explicit Job(std::vector<std::string> prologue, const std::string& shebang = JobRequest{}.shebang)
      : request{.prologue = std::move(prologue), .worker_command = {"printenv", "RESULT"}, .shebang = shebang} {}

  /// Returns the warnings about this run.
  std::vector<std::string> run(const std::string& id = "7") {
    std::filesystem::permissions(write("job", job_script(request)), std::filesystem::perms::owner_all);
    Command command{"sh", {"sh", "-c", "./job >>log 2>&1"}};
    command.folder = path();
    command.environment["SLURM_JOB_ID"] = id;
    succeeded = run_captured(command, 1min).succeeded();
    return monitor.new_failures(id, path() / "log", false);
  }

  JobRequest request;
  PrologueMonitor monitor{request};
  bool succeeded = false;
};

}  // namespace

TEST_CASE("a prologue means what it would in a script of the user's, and a harmless status is not reported") {
  Job job{{"module() { false; RESULT+=m; }", "module load gcc", "source ./settings", "test -e nothing && RESULT=wrong",
           "if false; then\n  RESULT=wrong\nelse\n  RESULT+=i\nfi", "mkdir sub && cd $_", "RESULT+=${PWD##*/}",
           "false || RESULT+=$?", "read -r word <<END\nh\nEND", "RESULT+=\\", "$word", "! true", "set -euo pipefail",
           "IFS=,", "export RESULT # Nothing follows."}};
  job.write("settings", "grep -q x /dev/null\nRESULT+=s\n");
  CHECK(job.run().empty());
  CHECK(job.succeeded);
  CHECK_THAT(job.read("log"), ContainsSubstring("\nmsisub1h\n"));
}

TEST_CASE("a failing prologue line is reported with its status and its own output, and the job goes on") {
  Job job{{"echo earlier", "module() {\n  echo 'no gcc/99' >&2\n  printf 'try gcc/12'\n  return 3\n}",
           "module load gcc/99", "for i in 1 2 3; do false; done", "no-such-command", "(echo inner; exit 4)",
           "export RESULT=reached"}};
  const std::vector<std::string> warnings = job.run();
  REQUIRE(warnings.size() == 4);
  CHECK_THAT(warnings[0], ContainsSubstring("line 7 of the prologue, `module load gcc/99`, failed with status 3") &&
                              ContainsSubstring("printed:\n  no gcc/99\n  try gcc/12") &&
                              !ContainsSubstring("earlier"));
  CHECK_THAT(warnings[1], ContainsSubstring("line 8 ") && ContainsSubstring("printed nothing"));
  CHECK_THAT(warnings[2], ContainsSubstring("--shebang") && ContainsSubstring("command not found"));
  CHECK_THAT(warnings[3], ContainsSubstring("status 4") && ContainsSubstring("inner"));
  CHECK(job.succeeded);
  CHECK_THAT(job.read("log"), ContainsSubstring("reached") && !ContainsSubstring("module load"));
  CHECK(job.run("8").empty());
}

TEST_CASE("a prologue line that ends the job is reported too") {
  Job job{{"set -e", GENERATE("source ./nothing", "cat nothing", "cd nothing || exit 9"), "export RESULT=reached"}};
  CHECK_THAT(joined(job.run()), ContainsSubstring("line 2 ") && ContainsSubstring("No such file"));
  CHECK_FALSE(job.succeeded);
}

TEST_CASE("a syntax error in the prologue is not blamed on the line before it") {
  Job job{{"true", "if then"}};
  CHECK(job.run().empty());
  CHECK_FALSE(job.succeeded);
  CHECK_THAT(job.read("log"), ContainsSubstring("syntax error"));
}

TEST_CASE("a requeued job's prologue is followed again") {
  Job job{{"test ! -e ran", "touch ran", "export RESULT=reached"}};
  CHECK(job.run().empty());
  job.monitor.keep_only({});
  CHECK(job.run().size() == 1);
}

TEST_CASE("another shell than bash runs the prologue too") {
  Job job{{"export RESULT=reached"}, GENERATE("#!/bin/sh", "#! /usr/bin/env -S sh -e")};
  CHECK(job.run().empty());
  CHECK(job.succeeded);
}
