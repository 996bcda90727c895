#pragma once

#include <map>
#include <string>

#include "tests/e2e/by_hand/process.hpp"
#include "tests/e2e/support/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace e2e {

using Counts = std::map<std::string, long>;

/// A user's folder with the checkpoint run.db, in which the tests run program/main.cpp.
class Project : public Sandbox {
 public:
  Project();

  struct Outcome {
    std::string output;
    std::string errors;
    Counts runs;  ///< How many tasks of each function started.
  };

  /// Command lines that run the test program, or `weft`, in the folder.
  [[nodiscard]] Words program(const Words& steps) const;
  [[nodiscard]] Words weft(const Words& arguments) const;

  /// Runs the program to its end, and requires this exit status.
  Outcome run(const Words& steps, int status = 0) const;
  /// Counts, by function, the tasks that have started since the last call.
  Counts take_runs() const;
  /// The number of results of each function, as `weft checkpoint` lists them.
  [[nodiscard]] Counts stored(const std::string& file = "run.db") const;
  /// Sends SIGKILL to every process of the test, as Slurm does at a job's time limit.
  static void kill_everything();

  int revision = 1;  ///< Which build of the program runs. See program/revision.cpp.
  Variables variables{{"WEFT_CHECKPOINT", "run.db"}, {"WEFT_NWORKERS", "2"}, {"WEFT_NTHREADS", "1"}};
};

}  // namespace e2e
