#pragma once

#include <map>
#include <string>

#include "tests/e2e/by_hand/process.hpp"
#include "tests/e2e/support/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace e2e {

using Counts = std::map<std::string, long>;

/// The fixture: a user's folder, with the checkpoint run.db, in which program/main.cpp is run.
class Project : public Sandbox {
 public:
  Project();

  struct Outcome {
    std::string output;
    std::string errors;
    Counts runs;  ///< By function.
  };

  /// Command lines that start in the folder.
  [[nodiscard]] Words program(const Words& steps) const;
  [[nodiscard]] Words weft(const Words& arguments) const;

  /// Runs the program to its end, which must have this status.
  Outcome run(const Words& steps, int status = 0) const;
  /// The tasks that have started since the last call.
  Counts take_runs() const;
  /// What `weft checkpoint` lists.
  [[nodiscard]] Counts stored(const std::string& file = "run.db") const;
  /// SIGKILL for every process of the test, as at a job's time limit.
  static void kill_everything();

  int edition = 1;
  Variables variables{{"WEFT_CHECKPOINT", "run.db"}, {"WEFT_NWORKERS", "2"}, {"WEFT_NTHREADS", "1"}};
};

}  // namespace e2e
